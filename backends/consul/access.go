package consul

import (
	"context"
	"fmt"

	"github.com/hashicorp/consul/api"

	"github.com/confd/confd/backends/internal/connect"
	"github.com/confd/confd/internal/fanout"
	"github.com/confd/confd/internal/keypath"
)

// Consul leaves what a token may not read out of a list, without an error. Only
// a request for a single key is refused, so that is how a denial is found.

// unusedName names no key. It keeps to the characters that every version of Consul allows.
const unusedName = ".confd-probe"

// inside returns a name directly under prefix. The key need not exist.
func inside(prefix string) string {
	if prefix == "/" {
		return "/" + unusedName
	}
	return prefix + "/"
}

func (s *session) exists(ctx context.Context, token, name string) (found bool, err error) {
	_, err = s.call(ctx, query{token: token}, func(o *api.QueryOptions) (*api.QueryMeta, error) {
		pair, meta, err := s.client.KV().Get(name, o)
		found = pair != nil
		return meta, err
	})
	return found, err
}

// readable reports whether the token may read all under prefix, or else a key of that name.
// With filtered, it also asks whether the server hides keys deeper down.
func (s *session) readable(ctx context.Context, token, prefix string, filtered bool) (bool, error) {
	_, err := s.exists(ctx, token, inside(prefix))
	ok := err == nil
	switch {
	case isDenied(err) && prefix != "/":
		if ok, err = s.exists(ctx, token, prefix); ok {
			s.warnOfSingleKey(prefix)
		}
	case ok && filtered:
		var meta *api.QueryMeta
		meta, err = s.call(ctx, query{token: token}, func(o *api.QueryOptions) (*api.QueryMeta, error) {
			_, meta, err := s.client.KV().Keys(keypath.Folder(prefix), "", o)
			return meta, err
		})
		ok = err == nil && !meta.ResultsFilteredByACLs
	}
	if isDenied(err) {
		return false, nil
	}
	return ok, err
}

func (b *backend) warnOfSingleKey(prefix string) {
	if _, again := b.warned.LoadOrStore(prefix, true); !again {
		b.log.Warn(fmt.Sprintf("The token may read the key %s but nothing under it, so any keys there look absent", prefix))
	}
}

// unreadable returns those of the prefixes that are not readable, each with the reason.
func (s *session) unreadable(ctx context.Context, token string, prefixes []string, filtered bool) (map[string]error, error) {
	reasons, err := fanout.Map(ctx, parallel, prefixes, func(ctx context.Context, prefix string) (reason, err error) {
		switch ok, err := s.readable(ctx, token, prefix, filtered); {
		case isBadName(err):
			return badName(prefix), nil
		case err == nil && !ok:
			return s.denial(prefix), nil
		default:
			return nil, err
		}
	})
	if err != nil {
		return nil, err
	}
	failed := map[string]error{}
	for i, prefix := range prefixes {
		if reasons[i] != nil {
			failed[prefix] = reasons[i]
		}
	}
	return failed, nil
}

func (s *session) denial(prefix string) error {
	if !s.token.Given() {
		return connect.Refusal("permission denied for %s without a token; give -auth-token or -auth-token-file", prefix)
	}
	return connect.Refusal("permission denied for some or all of %s; give the token of -auth-token a policy that covers key_prefix %q, or narrow the resource's keys",
		prefix, keypath.Folder(prefix)[1:])
}

func listDenial(prefix string) error {
	return connect.Refusal(`permission denied to list %s; give the token of -auth-token the policy "list" for key_prefix %q`, prefix, prefix[1:])
}

func badName(prefix string) error {
	return fmt.Errorf("it does not accept the name %q; correct the resource's keys, or name the folder above", prefix)
}
