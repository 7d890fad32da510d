package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/smithy-go"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/awscode"
	"github.com/confd/confd/internal/members"
)

// The two calls are made in AWS's Query protocol, since the SDK's EC2 package
// alone takes over a minute of CPU to compile.
type operation struct{ action, version, service, sdkID string }

var (
	describeGroups    = operation{"DescribeAutoScalingGroups", "2011-01-01", "autoscaling", "Auto Scaling"}
	describeInstances = operation{"DescribeInstances", "2016-11-15", "ec2", "EC2"}
)

const (
	maxAnswer        = 64 << 20
	checkCredentials = "check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, AWS_PROFILE or the machine's role"
)

type client struct {
	config      aws.Config
	credentials aws.Credentials
	http        *http.Transport
}

func connect(ctx context.Context) (*client, error) {
	options := []func(*config.LoadOptions) error{
		config.WithRegion(os.Getenv("CONFD_REGION")), config.WithHTTPClient(awshttp.NewBuildableClient()),
	}
	cfg, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return nil, fmt.Errorf("%w; check the AWS_* variables and ~/.aws/config", err)
	}
	if cfg.Region == "" {
		if cfg, err = config.LoadDefaultConfig(ctx, append(options, config.WithEC2IMDSRegion())...); err != nil || cfg.Region == "" {
			return nil, errors.New("no region is set, and no EC2 instance gave one; set AWS_REGION, or region in confd's settings")
		}
	}
	if strings.Trim(cfg.Region, "abcdefghijklmnopqrstuvwxyz0123456789-") != "" {
		return nil, fmt.Errorf("%q is not a region; write it as us-east-1", cfg.Region)
	}
	credentials, err := cfg.Credentials.Retrieve(ctx)
	if api, ok := errors.AsType[smithy.APIError](err); ok && (awscode.Denied(api.ErrorCode()) || awscode.BadCredentials(api.ErrorCode())) {
		return nil, backends.Mark(backends.ErrRefused, fmt.Errorf("found no working credentials (%s); %s", api.ErrorCode(), checkCredentials))
	}
	if err != nil { // it may quote what a credential process printed
		return nil, errors.New("found no working credentials; " + checkCredentials)
	}
	// This transport has the certificates of AWS_CA_BUNDLE.
	return &client{cfg, credentials, cfg.HTTPClient.(*awshttp.BuildableClient).GetTransport()}, nil
}

// endpoint keeps the SDK's order: the variables before the config file, and in each the service's own first.
func (c *client) endpoint(ctx context.Context, op operation) string {
	type source interface {
		GetServiceBaseEndpoint(context.Context, string) (string, bool, error)
	}
	for _, s := range c.config.ConfigSources {
		if s, ok := s.(source); ok {
			if own, found, _ := s.GetServiceBaseEndpoint(ctx, op.sdkID); found {
				return own
			}
		}
		if env, ok := s.(config.EnvConfig); ok && env.BaseEndpoint != "" {
			break
		}
	}
	host := op.service + "." + c.config.Region + ".amazonaws.com"
	if strings.HasPrefix(c.config.Region, "cn-") {
		host += ".cn"
	}
	return cmp.Or(aws.ToString(c.config.BaseEndpoint), "https://"+host)
}

// eachPage gives visit every page of an answer. It returns the token of the next one.
func eachPage[Page any](ctx context.Context, c *client, op operation, form url.Values, visit func(Page) string) error {
	form.Set("Action", op.action)
	form.Set("Version", op.version)
	for {
		body, err := members.Retry(ctx, func() ([]byte, error) { return c.post(ctx, op, form.Encode()) })
		var page Page
		if err == nil {
			err = decode(body, op, &page)
		}
		if err != nil {
			return fmt.Errorf("%s:%s in %s: %w", op.service, op.action, c.config.Region, err)
		}
		next := visit(page)
		if next == "" {
			return nil
		}
		form.Set("NextToken", next)
	}
}

// decode refuses what is not this operation's answer, which would read as an empty one.
func decode(body []byte, op operation, page any) error {
	var root struct{ XMLName xml.Name }
	if xml.Unmarshal(body, &root) != nil || root.XMLName.Local != op.action+"Response" {
		return errors.New("the answer is not from AWS; check AWS_ENDPOINT_URL")
	}
	return xml.Unmarshal(body, page)
}

func (c *client) post(ctx context.Context, op operation, form string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimSuffix(c.endpoint(ctx, op), "/")+"/", strings.NewReader(form))
	if err != nil || req.URL.Host == "" {
		return nil, errors.New("AWS_ENDPOINT_URL must be a whole URL, such as https://HOST:PORT")
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	hash := fmt.Sprintf("%x", sha256.Sum256([]byte(form)))
	if err := v4.NewSigner().SignHTTP(ctx, c.credentials, req, hash, op.service, c.config.Region, time.Now()); err != nil {
		return nil, err
	}
	resp, err := c.http.RoundTrip(req)
	var body []byte
	if err == nil {
		defer resp.Body.Close()
		body, err = io.ReadAll(io.LimitReader(resp.Body, maxAnswer))
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return nil, fmt.Errorf("%s did not answer in time", req.URL.Host)
	case err != nil:
		return nil, fmt.Errorf("%s: %w; check -region, AWS_ENDPOINT_URL and AWS_CA_BUNDLE", req.URL.Host, err)
	case resp.StatusCode != http.StatusOK:
		return nil, refusal(resp.StatusCode, body)
	}
	return body, nil
}

// refusal gives only the code. AWS's message may quote the request, or differ each time.
func refusal(status int, body []byte) error {
	var answer struct {
		Code    string `xml:"Error>Code"`
		EC2Code string `xml:"Errors>Error>Code"`
	}
	_ = xml.Unmarshal(body, &answer) // without a code, the status stands in
	code := cmp.Or(answer.Code, answer.EC2Code, fmt.Sprintf("HTTP %d", status))
	_, throttled := retry.DefaultThrottleErrorCodes[code]
	switch {
	case throttled || status == http.StatusTooManyRequests:
		return members.Passing(fmt.Errorf("%s; raise -interval or the quota", code))
	case status >= http.StatusInternalServerError:
		return members.Passing(errors.New(code))
	case awscode.Denied(code):
		return backends.Mark(backends.ErrRefused, fmt.Errorf("%s; allow it in the IAM policy", code))
	case code == "RequestExpired":
		return backends.Mark(backends.ErrRefused, fmt.Errorf("%s; check this machine's clock, and that the credentials have not expired", code))
	case awscode.BadCredentials(code):
		return backends.Mark(backends.ErrRefused, fmt.Errorf("%s; %s", code, checkCredentials))
	}
	return errors.New(code)
}
