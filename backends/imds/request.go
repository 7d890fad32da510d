package imds

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/internal/connect"
)

const (
	maxBody = 1 << 20
	// tokenSeconds is short, since each walk gets a token of its own.
	tokenSeconds = "300"
	retries      = 2
)

var (
	errToken  = backends.Mark(backends.ErrRefused, errors.New("it refuses the tokens that it gave; check -node"))
	errSilent = errors.New("no answer")
)

func (b *backend) token(ctx context.Context) (string, error) {
	status, body, err := b.request(ctx, http.MethodPut, "/latest/api/token", "X-aws-ec2-metadata-token-ttl-seconds", tokenSeconds)
	token := strings.TrimSpace(body)
	switch {
	case errors.Is(err, errSilent):
		return "", fmt.Errorf("%w to the request for a token; in a container, raise the hop limit with "+
			"\"aws ec2 modify-instance-metadata-options --instance-id ID --http-put-response-hop-limit 2\"", err)
	case err != nil:
		return "", err
	case status == http.StatusForbidden:
		return "", backends.Mark(backends.ErrRefused,
			errors.New("it refuses to give a token; turn on the instance's metadata endpoint, and reach it without a proxy"))
	case status == http.StatusTooManyRequests, status >= 500 && status != http.StatusNotImplemented:
		return "", explainStatus(status)
	case status != http.StatusOK, token == "", strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return "", errors.New("it gives no IMDSv2 token, and IMDSv1 is never used; check -node, or use -backend cloudinit on another cloud")
	}
	return token, nil
}

// get returns nil for a key that is not found.
func (b *backend) get(ctx context.Context, token, key string) (*string, error) {
	root := "/latest/meta-data"
	if key == document {
		root = "/latest"
	}
	status, body, err := b.request(ctx, http.MethodGet, root+key, "X-aws-ec2-metadata-token", token)
	switch {
	case err != nil:
		return nil, err
	case status == http.StatusOK:
		return &body, nil
	case status == http.StatusNotFound:
		return nil, nil
	case status == http.StatusUnauthorized:
		return nil, errToken
	}
	return nil, explainStatus(status)
}

func explainStatus(status int) error {
	if status == http.StatusTooManyRequests {
		return errors.New("it is throttling requests; narrow the resource's keys, or raise -interval")
	}
	err := fmt.Errorf("it answered %d %s; check -node and the instance's metadata options", status, http.StatusText(status))
	if status == http.StatusForbidden {
		return backends.Mark(backends.ErrRefused, err)
	}
	return err
}

// request asks again, after a growing pause, while the service is busy.
func (b *backend) request(ctx context.Context, method, path, header, value string) (status int, body string, err error) {
	for try := 0; ; try++ {
		status, body, err = b.send(ctx, method, path, header, value)
		if err != nil || try == retries || status != http.StatusTooManyRequests && status < 500 {
			return status, body, err
		}
		select {
		case <-ctx.Done():
			return 0, "", ctx.Err()
		case <-time.After(b.pause << try):
		}
	}
}

func (b *backend) send(ctx context.Context, method, path, header, value string) (int, string, error) {
	var connected atomic.Bool
	timed, cancel := context.WithTimeout(ctx, b.timeout)
	defer cancel()
	traced := httptrace.WithClientTrace(timed, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	r, err := http.NewRequestWithContext(traced, method, b.endpoint+(&url.URL{Path: path}).EscapedPath(), nil)
	if err != nil {
		return 0, "", err
	}
	r.Header.Set(header, value)
	var body []byte
	reply, err := b.transport.RoundTrip(r)
	if err == nil {
		defer reply.Body.Close()
		body, err = io.ReadAll(io.LimitReader(reply.Body, maxBody+1))
	}
	switch {
	case ctx.Err() != nil:
		return 0, "", ctx.Err()
	case len(body) > maxBody:
		return 0, "", errors.New("a reply passes the limit of 1 MiB; check -node")
	case err == nil:
		return reply.StatusCode, string(body), nil
	case timed.Err() != nil && connected.Load():
		return 0, "", fmt.Errorf("%w in %s", errSilent, b.timeout)
	case timed.Err() != nil:
		return 0, "", errors.New("the connection timed out; check -node, and that this machine is an EC2 instance")
	}
	if cause := connect.Unreached("the metadata service", err); cause != nil {
		return 0, "", cause
	}
	// The library's error may quote the reply.
	return 0, "", errors.New("the connection failed, or the reply is not HTTP; check -node")
}
