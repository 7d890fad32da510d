// Package ssm is the backend for the Parameter Store of AWS Systems Manager.
package ssm

import (
	"context"
	"log/slog"
	"path"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/ssm/types"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/internal/awsconn"
	"github.com/confd/confd/internal/keypath"
	"github.com/confd/confd/memkv"
)

// Config adds to the SDK's standard settings.
type Config struct {
	// Region and Endpoint, unless empty, beat the standard ones.
	Region, Endpoint string
	// Log may be nil.
	Log *slog.Logger
}

type backend struct {
	conn   *awsconn.Conn
	byPath awsconn.Method[sdk.GetParametersByPathInput, sdk.GetParametersByPathOutput, sdk.Options]
	byName awsconn.Method[sdk.GetParameterInput, sdk.GetParameterOutput, sdk.Options]
}

// New returns a backend that is also a [backends.Layout]. It does not call the store.
func New(c Config) (backends.Backend, error) {
	conn, err := awsconn.Open("SSM", c.Region, c.Log)
	if err != nil {
		return nil, err
	}
	client := sdk.NewFromConfig(conn.Config, func(o *sdk.Options) {
		if c.Endpoint != "" {
			o.BaseEndpoint = &c.Endpoint
		}
	})
	return &backend{conn, client.GetParametersByPath, client.GetParameter}, nil
}

// Read reads the outermost prefixes, and those inside one only if that was refused.
func (b *backend) Read(ctx context.Context, prefixes []string) (backends.State, error) {
	state := backends.State{Failed: map[string]error{}}
	for len(prefixes) > 0 {
		asked := map[string]bool{}
		for _, prefix := range prefixes {
			asked[prefix] = true
		}
		var outer []string
		inner := map[string][]string{}
		for _, prefix := range prefixes {
			if top := outermost(prefix, asked); top == prefix {
				outer = append(outer, prefix)
			} else {
				inner[top] = append(inner[top], prefix)
			}
		}
		results, err := awsconn.Gather(ctx, outer, refusal, b.fetch)
		if err != nil {
			return backends.State{}, err
		}
		prefixes = nil
		for prefix, result := range results {
			state.Pairs = append(state.Pairs, result.Pairs...)
			if result.Refused != nil {
				state.Failed[prefix] = result.Refused
				prefixes = append(prefixes, inner[prefix]...)
			}
		}
	}
	return b.conn.Checked(state), nil
}

func outermost(prefix string, among map[string]bool) string {
	top := prefix
	for dir := prefix; dir != "/"; {
		if dir = path.Dir(dir); among[dir] {
			top = dir
		}
	}
	return top
}

// refusal includes a prefix that SSM takes for no valid path.
func refusal(err error) bool {
	return awsconn.Denied(err) || awsconn.Code(err) == "ValidationException"
}

func (b *backend) fetch(ctx context.Context, prefix string) (pairs []memkv.Pair, _ error) {
	in := &sdk.GetParametersByPathInput{Path: &prefix, Recursive: aws.Bool(true), WithDecryption: aws.Bool(true)}
	for more := true; more; more = aws.ToString(in.NextToken) != "" { // a page may be empty and not the last
		page, err := awsconn.Call(ctx, b.conn, b.byPath, in)
		if err != nil {
			return nil, err
		}
		for _, p := range page.Parameters {
			pairs = append(pairs, pair(p))
		}
		in.NextToken = page.NextToken
	}
	if len(pairs) > 0 || prefix == "/" {
		return pairs, nil
	}
	out, err := awsconn.Call(ctx, b.conn, b.byName, &sdk.GetParameterInput{Name: &prefix, WithDecryption: aws.Bool(true)})
	if awsconn.Code(err) == "ParameterNotFound" {
		return nil, nil
	}
	if err != nil || out.Parameter == nil {
		return nil, err
	}
	return []memkv.Pair{pair(*out.Parameter)}, nil
}

// pair gives a leading slash to a parameter at the top, which may lack one.
func pair(p types.Parameter) memkv.Pair {
	return memkv.Pair{Key: "/" + strings.TrimPrefix(aws.ToString(p.Name), "/"), Value: aws.ToString(p.Value)}
}

// Spans fetches all below prefix or, if there is nothing, the parameter of that name.
func (*backend) Spans(prefix string) []memkv.Span {
	return []memkv.Span{{Text: keypath.Folder(prefix)}, {Text: prefix, Exact: true, Fallback: true}}
}

func (*backend) Key(name string) string { return name }

func (b *backend) Close() error { return b.conn.Close() }
