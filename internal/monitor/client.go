package monitor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/confd/confd/internal/control"
	"github.com/confd/confd/resource/status"
)

const (
	fetchLimit     = answerLimit + 2*time.Second
	maxReportBytes = 64 << 20
)

var errNotConfd = errors.New("is not confd; give confd and confd status the same -metrics-addr")

// Ask returns the state of the confd at addr, its -metrics-addr. It first gives that confd so long to become ready.
func Ask(ctx context.Context, addr string, wait time.Duration) (status.Report, error) {
	addr, err := dialAddress(addr)
	if err != nil {
		return status.Report{}, err
	}
	return control.AwaitReady(ctx, wait,
		func(ctx context.Context) (status.Report, error) { return fetch(ctx, addr) },
		func(err error) bool { return errors.Is(err, errNotConfd) })
}

func fetch(ctx context.Context, addr string) (status.Report, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchLimit)
	defer cancel()
	page := url.URL{Scheme: "http", Host: addr, Path: "/status"}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, page.String(), nil)
	if err != nil {
		return status.Report{}, fmt.Errorf("-metrics-addr %q has a bad host; write it like 127.0.0.1:9100", addr)
	}
	// A bare transport uses no proxy and follows no redirect.
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return status.Report{}, unanswered(addr, err)
	}
	defer response.Body.Close()
	if response.Header.Get("Server") != serverName {
		return status.Report{}, fmt.Errorf("the process listening on %s %w", addr, errNotConfd)
	}
	if response.StatusCode != http.StatusOK {
		return status.Report{}, fmt.Errorf("confd at %s gave no status (HTTP %d); see its log", addr, response.StatusCode)
	}
	var report status.Report
	if err := json.NewDecoder(io.LimitReader(response.Body, maxReportBytes)).Decode(&report); err != nil {
		return status.Report{}, fmt.Errorf("cannot read the status of confd at %s: %w", addr, cause(err))
	}
	return report, nil
}

// unanswered words a failed request. A dropped connection is no proof of a stranger:
// a container's published port does that until confd listens.
func unanswered(addr string, err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return fmt.Errorf("cannot reach confd at %s (%w); check that it runs, and with this -metrics-addr", addr, op.Err)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the process listening on %s did not answer in time; it is stuck, or is not confd", addr)
	}
	return fmt.Errorf("the process listening on %s did not answer with HTTP; it is stopping, or is not confd", addr)
}
