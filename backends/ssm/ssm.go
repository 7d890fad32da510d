// Package ssm is the backend for the Parameter Store of AWS Systems Manager.
package ssm

import (
	"context"
	"log/slog"
	"path"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/ssm/types"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/awsconn"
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
	// found maps a prefix to its holding.
	found sync.Map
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
	return &backend{conn: conn, byPath: client.GetParametersByPath, byName: client.GetParameter}, nil
}

// Read reads the outermost prefixes, and those inside one only if that could not be listed.
func (b *backend) Read(ctx context.Context, prefixes []string) (backends.State, error) {
	var secure, listed sync.Map
	read := func(ctx context.Context, prefix string) (pairs []memkv.Pair, _ error) {
		parameters, whole, err := b.fetch(ctx, prefix)
		if whole {
			listed.Store(prefix, true)
		}
		for _, p := range parameters {
			if pairs = append(pairs, pair(p)); p.Type == types.ParameterTypeSecureString {
				secure.Store(pair(p).Key, true)
			}
		}
		return pairs, err
	}
	state := backends.State{Failed: map[string]error{}, Secret: func(name string) bool {
		_, is := secure.Load(name)
		return is
	}}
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
		results, err := awsconn.Gather(ctx, outer, refusal, read)
		if err != nil {
			return backends.State{}, err
		}
		prefixes = nil
		for prefix, result := range results {
			state.Pairs = append(state.Pairs, result.Pairs...)
			if result.Refused != nil {
				state.Failed[prefix] = result.Refused
			}
			if _, whole := listed.Load(prefix); !whole {
				prefixes = append(prefixes, inner[prefix]...)
			}
		}
	}
	return b.conn.Finish(ctx, state), nil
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
