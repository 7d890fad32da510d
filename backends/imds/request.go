package imds

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/internal/connect"
)

const maxBody = 1 << 20

// attempt is how the last request of a call went. The SDK's errors do not wrap that of a token's request.
type attempt struct {
	forToken bool
	status   int
	body     string
	err      error
}

type attemptKey struct{}

// get returns nil for a key that is not found.
func (b *backend) get(ctx context.Context, key string) (*string, error) {
	var last attempt
	var err error
	ctx = context.WithValue(ctx, attemptKey{}, &last)
	if key == document {
		_, err = b.client.GetDynamicData(ctx, &sdk.GetDynamicDataInput{Path: strings.TrimPrefix(key, "/dynamic")})
	} else {
		_, err = b.client.GetMetadata(ctx, &sdk.GetMetadataInput{Path: key})
	}
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err == nil && last.status == http.StatusOK:
		return &last.body, nil
	case last.status == http.StatusNotFound && !last.forToken:
		return nil, nil
	}
	return nil, last.explain()
}

func (a attempt) explain() error {
	answered := fmt.Errorf("it answered %d %s; check -node and the instance's metadata options", a.status, http.StatusText(a.status))
	switch {
	case a.err != nil:
		return a.err
	case a.status == http.StatusTooManyRequests:
		return errors.New("it is throttling requests; narrow the resource's keys, or raise -interval")
	case a.forToken && a.status == http.StatusForbidden:
		return backends.Mark(backends.ErrRefused,
			errors.New("it refuses to give a token; turn on the instance's metadata endpoint, and reach it without a proxy"))
	case a.forToken && (a.status < 500 || a.status == http.StatusNotImplemented):
		return errors.New("it gives no IMDSv2 token, and IMDSv1 is never used; check -node, or use -backend cloudinit on another cloud")
	case a.status == http.StatusUnauthorized:
		return backends.Mark(backends.ErrRefused, errors.New("it refuses the tokens that it gave; check -node"))
	case a.status == http.StatusForbidden:
		return backends.Mark(backends.ErrRefused, answered)
	}
	return answered
}

// busy reports whether a request is worth making again.
func busy(err error) aws.Ternary {
	reply, ok := errors.AsType[*smithyhttp.ResponseError](err)
	return aws.BoolTernary(ok && (reply.HTTPStatusCode() == http.StatusTooManyRequests || reply.HTTPStatusCode() >= 500))
}

// sender makes the SDK's requests. It uses no proxy and follows no redirect, so a token goes nowhere else.
type sender struct {
	timeout   time.Duration
	transport *http.Transport
}

func (s *sender) Do(r *http.Request) (*http.Response, error) {
	last := r.Context().Value(attemptKey{}).(*attempt)
	*last = attempt{forToken: r.Method == http.MethodPut}
	var connected atomic.Bool
	ctx, cancel := context.WithTimeout(r.Context(), s.timeout)
	defer cancel()
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	var body []byte
	reply, err := s.transport.RoundTrip(r.WithContext(httptrace.WithClientTrace(ctx, trace)))
	if err == nil {
		defer reply.Body.Close()
		body, err = io.ReadAll(io.LimitReader(reply.Body, maxBody+1))
	}
	switch {
	case len(body) > maxBody:
		last.err = errors.New("a reply exceeds the limit of 1 MiB; check -node")
	case err == nil:
		last.status, last.body, reply.Body = reply.StatusCode, string(body), io.NopCloser(bytes.NewReader(body))
		return reply, nil
	case ctx.Err() == nil: // the library's error may quote the reply
		last.err = cmp.Or(connect.Unreached("the metadata service", err), errors.New("the connection failed, or the reply is not HTTP; check -node"))
	case !connected.Load():
		last.err = errors.New("the connection timed out; check -node, and that this machine is an EC2 instance")
	case last.forToken:
		last.err = fmt.Errorf("no answer in %s to the request for a token; in a container, raise the hop limit with "+
			"\"aws ec2 modify-instance-metadata-options --instance-id ID --http-put-response-hop-limit 2\"", s.timeout)
	default:
		last.err = fmt.Errorf("no answer in %s", s.timeout)
	}
	return nil, last.err
}
