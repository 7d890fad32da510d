// Package secretsmanager is the backend for AWS Secrets Manager.
package secretsmanager

import (
	"context"
	"log/slog"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager/types"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/awsconn"
	"github.com/confd/confd/internal/keypath"
	"github.com/confd/confd/memkv"
)

// Config adds to the SDK's standard settings.
type Config struct {
	// Region, unless empty, beats the standard one.
	Region string
	// Log may be nil.
	Log *slog.Logger
}

type backend struct {
	conn     *awsconn.Conn
	list     awsconn.Method[sdk.ListSecretsInput, sdk.ListSecretsOutput, sdk.Options]
	getValue awsconn.Method[sdk.GetSecretValueInput, sdk.GetSecretValueOutput, sdk.Options]

	hasListed atomic.Bool
}

// New returns the backend. It does not call the store.
func New(c Config) (backends.Backend, error) {
	conn, err := awsconn.Open("Secrets Manager", c.Region, c.Log)
	if err != nil {
		return nil, err
	}
	client := sdk.NewFromConfig(conn.Config)
	return &backend{conn: conn, list: client.ListSecrets, getValue: client.GetSecretValue}, nil
}

func (b *backend) Read(ctx context.Context, prefixes []string) (backends.State, error) {
	listed, listErr := b.names(ctx, prefixes)
	if listErr != nil && !awsconn.Denied(listErr) {
		return backends.State{}, listErr
	}
	names := slices.DeleteFunc(slices.Clone(listed), func(name string) bool {
		return !slices.ContainsFunc(prefixes, func(prefix string) bool { return concerns(name, prefix) })
	})
	// The list can lag by minutes, or be denied, so a prefix that it lacks may yet name a secret.
	var guessed []string
	for _, prefix := range prefixes {
		if secretName.MatchString(prefix[1:]) && !slices.ContainsFunc(names, func(name string) bool { return concerns(name, prefix) }) {
			guessed = append(guessed, prefix, prefix[1:])
		}
	}
	// In this order a secret beats a field of the secret above it.
	all := slices.Concat(names, guessed)
	slices.SortFunc(all, func(a, b string) int { return strings.Compare(key(a)+"\x00"+a, key(b)+"\x00"+b) })
	results, err := awsconn.Gather(ctx, all, awsconn.Denied, b.fetch)
	if err != nil {
		return backends.State{}, err
	}

	state := backends.State{Failed: map[string]error{}, Secret: func(string) bool { return true }}
	for _, name := range all {
		state.Pairs = append(state.Pairs, results[name].Pairs...)
	}
	for _, prefix := range prefixes {
		exact := []awsconn.Result{results[prefix], results[prefix[1:]]}
		// A right to list that is lost must not look like the loss of the secrets below.
		if listErr != nil && (b.hasListed.Load() || len(exact[0].Pairs)+len(exact[1].Pairs) == 0) {
			state.Failed[prefix] = listErr
		}
		// AWS also denies a name that does not exist, so that refusal of a guess proves nothing.
		for _, guess := range exact {
			if guess.Refused != nil && !strings.HasPrefix(awsconn.Code(guess.Refused), "AccessDenied") {
				state.Failed[prefix] = guess.Refused
			}
		}
		for _, name := range names {
			if results[name].Refused != nil && concerns(name, prefix) {
				state.Failed[prefix] = results[name].Refused
			}
		}
	}
	if listErr == nil {
		b.hasListed.Store(true)
	} else if len(state.Failed) == 0 {
		b.conn.WarnOnce("Secrets Manager denies ListSecrets, so confd reads only the secrets whose full names are in a resource's keys; allow it in the IAM policy to read by prefix")
	}
	return b.conn.Finish(ctx, state), nil
}

// secretName is what AWS allows in a name and in a filter on names, but for a leading "!".
var secretName = regexp.MustCompile(`^[\w/+=.@-][\w/+=.@!-]*$`)

func key(name string) string { return path.Join("/", name) }

// concerns reports whether a secret is under prefix, or above it and so may hold it as a field.
func concerns(name, prefix string) bool {
	k, p := key(name)+"/", keypath.Folder(prefix)
	return strings.HasPrefix(k, p) || strings.HasPrefix(p, k)
}

// names lists at least the secrets that concern the prefixes.
func (b *backend) names(ctx context.Context, prefixes []string) (names []string, _ error) {
	in := &sdk.ListSecretsInput{MaxResults: aws.Int32(100), Filters: filter(prefixes)}
	for more := true; more; more = aws.ToString(in.NextToken) != "" {
		page, err := awsconn.Call(ctx, b.conn, b.list, in)
		if err != nil {
			return nil, err
		}
		for _, secret := range page.SecretList {
			names = append(names, aws.ToString(secret.Name))
		}
		in.NextToken = page.NextToken
	}
	return names, nil
}

// filter narrows the list to the prefixes' top folders, if one filter can hold them.
func filter(prefixes []string) []types.Filter {
	const mostValues = 10
	var values []string
	for _, prefix := range prefixes {
		top, _, _ := strings.Cut(prefix[1:], "/")
		if !secretName.MatchString(top) {
			return nil
		}
		values = append(values, top, "/"+top)
	}
	slices.Sort(values)
	if values = slices.Compact(values); len(values) > mostValues {
		return nil
	}
	return []types.Filter{{Key: types.FilterNameStringTypeName, Values: values}}
}

func (b *backend) fetch(ctx context.Context, name string) ([]memkv.Pair, error) {
	out, err := awsconn.Call(ctx, b.conn, b.getValue, &sdk.GetSecretValueInput{SecretId: &name})
	switch code := awsconn.Code(err); {
	// The second code has other causes too, and only its text tells them apart.
	case code == "ResourceNotFoundException", code == "InvalidRequestException" && strings.Contains(err.Error(), "delet"):
		return nil, nil
	case err != nil:
		return nil, err
	case out.SecretString == nil:
		return []memkv.Pair{{Key: key(name), Value: string(out.SecretBinary)}}, nil
	}
	return expand(key(name), *out.SecretString), nil
}

func (b *backend) Close() error { return b.conn.Close() }
