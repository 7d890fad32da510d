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

	"github.com/confd/confd/resource/status"
)

const (
	pollEvery      = 200 * time.Millisecond
	fetchLimit     = answerLimit + 2*time.Second
	lastFetchLimit = 2 * time.Second // for a fetch that begins as the wait runs out
	maxReportBytes = 64 << 20
)

var errNotConfd = errors.New("is not confd; give confd and confd status the same -metrics-addr")

// Print writes the state of the confd at addr, its -metrics-addr, and reports whether all is
// well. With a wait, it first gives that confd so long to become ready, and reports whether it did.
func Print(ctx context.Context, addr string, wait time.Duration, w io.Writer) (ok bool, err error) {
	if addr, err = dialAddress(addr); err != nil {
		return false, err
	}
	var report status.Report
	if wait > 0 {
		report, err = awaitReady(ctx, addr, wait)
		ok = report.Ready
	} else {
		report, err = fetch(ctx, addr, fetchLimit)
		ok = report.Healthy()
	}
	if ctx.Err() != nil {
		return false, context.Cause(ctx)
	}
	if err == nil {
		_, err = io.WriteString(w, table(report, time.Now()))
	}
	return ok && err == nil, err
}

func awaitReady(ctx context.Context, addr string, wait time.Duration) (status.Report, error) {
	deadline := time.Now().Add(wait)
	for {
		report, err := fetch(ctx, addr, min(fetchLimit, max(lastFetchLimit, time.Until(deadline))))
		if report.Ready || errors.Is(err, errNotConfd) || time.Until(deadline) <= 0 {
			return report, err
		}
		select {
		case <-ctx.Done():
			return report, context.Cause(ctx)
		case <-time.After(min(pollEvery, time.Until(deadline))):
		}
	}
}

func fetch(ctx context.Context, addr string, limit time.Duration) (status.Report, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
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
		return status.Report{}, fmt.Errorf("what listens on %s %w", addr, errNotConfd)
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
		return fmt.Errorf("what listens on %s did not answer in time; it is stuck, or is not confd", addr)
	}
	return fmt.Errorf("what listens on %s gave no HTTP answer; it is stopping, or is not confd", addr)
}
