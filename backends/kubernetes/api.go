package kubernetes

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/confd/confd/backends/internal/connect"
)

// lastTry is how long after its start a call may still be repeated. With silence, that keeps it within 10 s.
const lastTry = 2 * time.Second

// api makes requests in one namespace.
type api struct {
	namespace, address string
	credentials        credentials

	mu sync.Mutex
	// current is nil after a failure, so that the next request reads the credentials again.
	current *client
}

func newAPI(c Config) (*api, error) {
	load, err := c.credentials()
	if err != nil {
		return nil, err
	}
	config, namespace, err := load()
	if err != nil {
		return nil, err
	}
	a := &api{namespace: cmp.Or(c.Namespace, namespace), credentials: load}
	if len(validation.IsDNS1123Label(a.namespace)) > 0 {
		return nil, fmt.Errorf("%q is not the name of a namespace; check -namespace", a.namespace)
	}
	if a.current, err = newClient(config); err != nil {
		return nil, fmt.Errorf("the credentials for Kubernetes cannot be used: %w", err)
	}
	a.address = a.current.server.Scheme + "://" + a.current.server.Host
	return a, nil
}

func (a *api) client() (*client, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.current == nil {
		config, _, err := a.credentials()
		if err != nil {
			return nil, err
		}
		c, err := newClient(config)
		if err != nil {
			return nil, err
		}
		a.current = c
	}
	return a.current, nil
}

func (a *api) drop(c *client) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if c.transport.CloseIdleConnections(); a.current == c {
		a.current = nil
	}
}

func (a *api) Close() error {
	if a.current != nil {
		a.drop(a.current)
	}
	return nil
}

// request is one call, in the words of a Role.
type request struct {
	verb, resource string
	// name is the one object that it is about, if any.
	name   string
	params url.Values
	accept string
	body   any
	// lasts is how long a watch goes on, with or without events.
	lasts time.Duration
}

var methods = map[string]string{"create": http.MethodPost, "update": http.MethodPut, "delete": http.MethodDelete}

func (a *api) build(ctx context.Context, server *url.URL, r request) (*http.Request, error) {
	group := "api/v1"
	if r.resource == endpointSlices {
		group = "apis/discovery.k8s.io/v1"
	}
	u := server.JoinPath(group, "namespaces", a.namespace, r.resource)
	if r.verb != "list" && r.verb != "watch" {
		u = u.JoinPath(r.name)
	}
	u.RawQuery = r.params.Encode()
	var body []byte
	if r.body != nil {
		body, _ = json.Marshal(r.body) // plain data
	}
	req, err := http.NewRequestWithContext(ctx, cmp.Or(methods[r.verb], http.MethodGet), u.String(), bytes.NewReader(body))
	if err == nil {
		req.Header = http.Header{"Accept": {cmp.Or(r.accept, "application/json")}, "Content-Type": {"application/json"}}
	}
	return req, err
}

// reply is a successful answer whose body is yet to be read.
type reply struct {
	*json.Decoder
	from *client
	// pinged says that the connection is HTTP/2, whose silence the transport notices.
	pinged bool
	// end releases it, and explains the error with which reading has ended.
	end func(error) error
}

// open repeats a request that the server has surely not acted on, and a read on a connection that has died.
func (a *api) open(ctx context.Context, r request) (*reply, error) {
	for repeated, began := false, time.Now(); ; {
		answer, err := a.try(ctx, r)
		refusal, _ := errors.AsType[status](err)
		switch {
		case time.Since(began)+refusal.pause > lastTry && refusal.Code != http.StatusUnauthorized:
			return answer, err
		case refusal.pause > 0:
			select {
			case <-time.After(refusal.pause):
			case <-ctx.Done():
			}
		case !repeated && (refusal.Code == http.StatusUnauthorized || methods[r.verb] == "" && errors.Is(err, connect.ErrLost)):
			repeated = true
		default:
			return answer, err
		}
	}
}

func (a *api) try(parent context.Context, r request) (*reply, error) {
	c, err := a.client()
	if err != nil {
		return nil, a.blame(err)
	}
	watchdog := connect.NewWatchdog(silence)
	ctx, done := watchdog.Guard(parent)
	finish := func(err error) error {
		if err = done(err); err == nil || parent.Err() != nil {
			return err
		}
		a.drop(c)
		return a.blame(explain(err))
	}
	req, err := a.build(ctx, c.server, r)
	if err != nil {
		return nil, finish(err)
	}
	resp, err := c.send(req) //nolint:bodyclose // end closes it
	if err != nil {
		return nil, finish(err)
	}
	body := watchdog.Reader(resp.Body)
	if r.lasts > 0 && resp.StatusCode == http.StatusOK {
		body = resp.Body
		watchdog.Excuse(r.lasts)
	}
	answer := &reply{Decoder: json.NewDecoder(body), from: c, pinged: resp.ProtoMajor > 1}
	answer.end = func(err error) error {
		resp.Body.Close()
		return finish(err)
	}
	if resp.StatusCode/100 == 2 {
		return answer, nil
	}
	var refusal status
	_ = json.NewDecoder(io.LimitReader(resp.Body, 64<<10)).Decode(&refusal) // A proxy's page has only its code.
	_ = answer.end(nil)
	switch refusal.Code = resp.StatusCode; refusal.Code {
	case http.StatusUnauthorized:
		a.drop(c)
	case http.StatusTooManyRequests:
		seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After"))
		refusal.pause = time.Duration(min(seconds, 60)) * time.Second
	}
	return nil, a.blame(refusal.explain(r, a.namespace))
}

// call decodes the answer to r into result.
func (a *api) call(ctx context.Context, r request, result any) (*reply, error) {
	answer, err := a.open(ctx, r)
	if err != nil {
		return nil, err
	}
	return answer, answer.end(answer.Decode(result))
}

func (a *api) blame(err error) error { return fmt.Errorf("kubernetes at %s: %w", a.address, err) }
