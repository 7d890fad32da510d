// Package imds is the backend that reads EC2's instance metadata, with IMDSv2 only.
package imds

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	sdk "github.com/aws/aws-sdk-go-v2/feature/ec2/imds"

	"github.com/confd/confd/backends"
)

const (
	endpointVariable = "AWS_EC2_METADATA_SERVICE_ENDPOINT"
	modeVariable     = endpointVariable + "_MODE"
	// parallel is low because the service throttles, and the instance's credentials come from it too.
	parallel = 4
	// walks bounds the tries of one Read.
	walks = 3
)

// Config says how to reach the metadata service.
type Config struct {
	// Endpoint is a URL or HOST:PORT. If empty, it is AWS_EC2_METADATA_SERVICE_ENDPOINT,
	// or else EC2's address for AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE.
	Endpoint string
}

type backend struct {
	endpoint string
	client   *sdk.Client
	sender   *sender
}

// New returns a backend that can only be polled. It does not connect.
func New(c Config) (backends.Backend, error) {
	endpoint, err := chooseEndpoint(c.Endpoint)
	if err != nil {
		return nil, err
	}
	return newBackend(endpoint, 2*time.Second, time.Second), nil
}

// newBackend takes the time limit of one request, and the longest wait before it is made again.
func newBackend(endpoint string, timeout, pause time.Duration) *backend {
	s := &sender{timeout, &http.Transport{MaxConnsPerHost: parallel, MaxIdleConnsPerHost: parallel, IdleConnTimeout: 5 * time.Second}}
	return &backend{endpoint, sdk.New(sdk.Options{
		Endpoint: endpoint, HTTPClient: s, EnableFallback: aws.FalseTernary, ClientEnableState: sdk.ClientEnabled,
		DisableDefaultTimeout: true, DisableDefaultMaxBackoff: true,
		Retryer: retry.NewStandard(func(o *retry.StandardOptions) {
			o.MaxBackoff, o.RateLimiter = pause, ratelimit.None
			o.Retryables = []retry.IsErrorRetryable{retry.RetryableError{}, retry.IsErrorRetryableFunc(busy)}
		}),
	}), s}
}

func chooseEndpoint(given string) (string, error) {
	text := strings.TrimSpace(cmp.Or(given, os.Getenv(endpointVariable)))
	if text == "" {
		switch mode := os.Getenv(modeVariable); strings.ToLower(mode) {
		case "", "ipv4":
			return "http://169.254.169.254", nil
		case "ipv6":
			return "http://[fd00:ec2::254]", nil
		default:
			return "", fmt.Errorf("%s is %q; use IPv4 or IPv6", modeVariable, mode)
		}
	}
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || u.User != nil || u.RawQuery != "" || strings.Trim(u.Path, "/") != "" || u.Scheme != "http" && u.Scheme != "https" {
		// The text is not quoted, since it may hold a password.
		return "", fmt.Errorf("-node or %s is not an address of the metadata service; write http://HOST or http://HOST:PORT, with no path", endpointVariable)
	}
	return u.Scheme + "://" + u.Host, nil
}

func (b *backend) Read(ctx context.Context, prefixes []string) (backends.State, error) {
	state := backends.State{Failed: map[string]error{}}
	var allowed []string
	for _, prefix := range prefixes {
		if forbidden(prefix) {
			state.Failed[prefix] = fmt.Errorf("the imds backend never reads credentials or user data; take %s out of the resource's keys", prefix)
		} else {
			allowed = append(allowed, prefix)
		}
	}
	if len(allowed) == 0 {
		return state, ctx.Err()
	}
	w, err := b.settle(ctx, allowed)
	if err != nil {
		return backends.State{}, fmt.Errorf("EC2 metadata at %s: %w", b.endpoint, err)
	}
	state.Pairs = w.pairs
	return state, nil
}

// settle walks the tree until its gaps are no news. A listed
// item may be unavailable, but it may also be part of a folder that went mid-walk.
func (b *backend) settle(ctx context.Context, prefixes []string) (*walk, error) {
	var gaps []string
	for try := 1; ; try++ {
		w, err := b.walk(ctx, prefixes)
		switch {
		case err != nil:
			return nil, err
		case len(w.gaps) == 0 || slices.Equal(w.gaps, gaps):
			return w, nil
		case try == walks:
			return nil, errors.New("the metadata changed during every read; narrow the resource's keys if this lasts")
		default:
			gaps = w.gaps
		}
	}
}

func (b *backend) Close() error {
	b.sender.transport.CloseIdleConnections()
	return nil
}
