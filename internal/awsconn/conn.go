// Package awsconn is what the AWS backends and the asg plugin share: the SDK's settings, deadlines,
// patience with throttling, and errors that say what to change.
//
// The backends keep method values of their clients, never a client. Once a client
// can reach an interface, text/template makes the linker keep its hundreds of methods.
package awsconn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/smithy-go/logging"
	"github.com/cenkalti/backoff/v7"
)

const (
	// callTimeout covers one call with the SDK's own retries. The SDK has no limit.
	callTimeout = 8 * time.Second
	// throttledFor is how long one call is repeated while AWS asks it to slow down.
	throttledFor = time.Minute
	// regionTimeout bounds asking the instance for its region.
	regionTimeout = 2 * time.Second
)

// Conn is the way to one AWS service.
type Conn struct {
	// Config is for the service's NewFromConfig.
	Config aws.Config
	Log    *slog.Logger

	service   string
	transport *http.Transport
	timeout   time.Duration
	warned    sync.Map
	host      atomic.Value // of the last request
	account   atomic.Value
}

// Open reads the SDK's standard settings. Region, unless empty, beats theirs.
func Open(service, region string, log *slog.Logger) (*Conn, error) {
	c := &Conn{service: service, timeout: callTimeout, Log: cmp.Or(log, slog.New(slog.DiscardHandler))}
	ctx, cancel := context.WithTimeout(context.Background(), regionTimeout)
	defer cancel()
	options := []func(*config.LoadOptions) error{
		config.WithRegion(region),
		config.WithHTTPClient(awshttp.NewBuildableClient()),
		config.WithLogger(logging.LoggerFunc(func(_ logging.Classification, format string, args ...any) {
			c.Log.Debug("AWS SDK: " + fmt.Sprintf(format, args...))
		})),
		config.WithRetryer(func() aws.Retryer {
			return retry.NewStandard(func(o *retry.StandardOptions) {
				o.MaxBackoff, o.RateLimiter = 500*time.Millisecond, ratelimit.None
			})
		}),
	}
	var err error
	if c.Config, err = config.LoadDefaultConfig(ctx, options...); err != nil {
		return nil, fmt.Errorf("%s: %w; check the AWS_* variables and ~/.aws/config", service, err)
	}
	if c.Config.Region == "" {
		if c.Config, err = config.LoadDefaultConfig(ctx, append(options, config.WithEC2IMDSRegion())...); err != nil || c.Config.Region == "" {
			return nil, fmt.Errorf("%s: no region is set, and none was found in EC2 instance metadata; set -region or AWS_REGION", service)
		}
	}
	// This transport has the certificates of AWS_CA_BUNDLE.
	c.transport = c.Config.HTTPClient.(*awshttp.BuildableClient).GetTransport()
	c.Config.HTTPClient = checked{c}
	return c, nil
}

// Close releases the connections.
func (c *Conn) Close() error {
	c.transport.CloseIdleConnections()
	return nil
}

// WarnOnce logs a warning the first time that it is given.
func (c *Conn) WarnOnce(message string) {
	if _, again := c.warned.LoadOrStore(message, true); !again {
		c.Log.Warn(message)
	}
}

var errNotAWS = errors.New("the answer is not from AWS")

// checked refuses an answer that is not of AWS's protocol. The SDK would read an
// empty 200 from any web server as an empty store.
type checked struct{ *Conn }

func (c checked) Do(req *http.Request) (*http.Response, error) {
	c.host.Store(req.URL.Host)
	resp, err := c.transport.RoundTrip(req)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", cmp.Or(req.URL.Host, "the endpoint"), err)
	}
	kind := resp.Header.Get("Content-Type")
	if resp.Header.Get("X-Amzn-Requestid") == "" && !strings.Contains(kind, "x-amz-json") && !strings.HasPrefix(kind, "text/xml") {
		resp.Body.Close()
		return nil, fmt.Errorf("%s: %w (HTTP %d)", req.URL.Host, errNotAWS, resp.StatusCode)
	}
	return resp, nil
}

// Method is a method value of a service's client.
type Method[In, Out, Options any] func(context.Context, *In, ...func(*Options)) (*Out, error)

// Call makes one call under a deadline, and repeats it while it is throttled.
func Call[In, Out, Options any](ctx context.Context, c *Conn, method Method[In, Out, Options], in *In) (*Out, error) {
	out, err := backoff.Retry(ctx, func() (*Out, error) {
		ctx, cancel := context.WithTimeout(ctx, c.timeout)
		defer cancel()
		out, err := method(ctx, in)
		if throttled(err) {
			c.WarnOnce(c.service + " is throttling confd, which slows down and tries again; raise -interval or the quota")
		} else if err != nil {
			return nil, backoff.Permanent(err)
		}
		return out, err
	}, backoff.WithMaxElapsedTime(throttledFor))
	if err != nil {
		return nil, c.explain(backoff.AsRetryError(err).LastErr)
	}
	return out, nil
}
