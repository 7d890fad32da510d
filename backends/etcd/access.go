package etcd

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/confd/confd/backends/internal/connect"
	"github.com/confd/confd/internal/fanout"
	"github.com/confd/confd/memkv"
)

// surveyWidth is how many of a survey's requests are in flight together.
const surveyWidth = 64

// access is what the access rules withhold. The zero value withholds nothing.
type access struct {
	denied map[span]bool
	// lone holds the prefixes, in either spelling, that are permitted as a key but not as a folder.
	// Each is served while that key exists. Without it, the folder may be what was meant.
	lone map[string]bool
}

// survey tries each span alone, because etcd refuses a whole request for one
// forbidden range and does not say which.
func (s *session) survey(ctx context.Context, prefixes []string) (access, error) {
	spans := spansOf(prefixes)
	denied, err := fanout.Map(ctx, surveyWidth, spans, func(ctx context.Context, sp span) (bool, error) {
		_, err := s.get(ctx, sp.get(clientv3.WithCountOnly()))
		if errors.Is(err, rpctypes.ErrPermissionDenied) {
			return true, nil
		}
		return false, err
	})
	if err != nil {
		return access{}, err
	}
	a := access{denied: map[span]bool{}, lone: map[string]bool{}}
	for i, sp := range spans {
		a.denied[sp] = denied[i]
	}
	permitted := a.permitted(spans)
	for _, prefix := range prefixes {
		for _, name := range []string{prefix, prefix[1:]} {
			folder := below(name)
			// Keys read from inside the folder for another prefix would make this one a partial read.
			inside := func(s span) bool { return folder.start <= s.start && s.end <= folder.end }
			a.lone[name] = name != "" && a.denied[folder] && !a.denied[exactly(name)] && !slices.ContainsFunc(permitted, inside)
		}
	}
	return a, nil
}

func (a access) permitted(spans []span) []span {
	return slices.DeleteFunc(spans, func(s span) bool { return a.denied[s] })
}

// serves reports whether the sorted pairs have all that the user needs of name, and whether they have any of it.
// A permitted folder is enough, since grants on "/app/" are the rule and leave out the key "/app".
func (a access) serves(name string, pairs []memkv.Pair) (all, some bool) {
	has := func(s span) bool {
		i, _ := slices.BinarySearchFunc(pairs, s.start, func(p memkv.Pair, key string) int { return cmp.Compare(p.Key, key) })
		return i < len(pairs) && pairs[i].Key < s.end
	}
	all = !a.denied[below(name)] || a.lone[name] && has(exactly(name))
	return all, all && (has(exactly(name)) || has(below(name)))
}

// failures returns the prefixes that the sorted pairs do not serve. Grants seldom cover both
// spellings, so one with keys is enough. With none, the one that last had keys must be permitted.
func (a access) failures(s *session, prefixes []string, pairs []memkv.Pair) map[string]error {
	failed := map[string]error{}
	for _, prefix := range prefixes {
		name := prefix
		if _, some := a.serves(prefix, pairs); some || prefix == "/" {
			s.bare.Delete(prefix)
		} else if _, some := a.serves(prefix[1:], pairs); some {
			s.bare.Store(prefix, true)
		}
		if _, bare := s.bare.Load(prefix); bare {
			name = prefix[1:]
		}
		if all, _ := a.serves(name, pairs); all {
			continue
		}
		cause := "permission denied"
		if a.lone[name] {
			cause = "no such key, and permission denied for what is below it"
		}
		failed[prefix] = s.node.Blame(connect.Refusal("%s; grant a role of the user read access with --prefix %s, or change -username",
			cause, below(name).start))
	}
	return failed
}
