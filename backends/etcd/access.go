package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/confd/confd/internal/fanout"
	"github.com/confd/confd/memkv"
)

// surveyWidth is how many of a survey's requests are in flight together.
const surveyWidth = 64

// access is what the access rules withhold. The zero value withholds nothing.
type access struct {
	denied map[span]bool
	// lone holds the prefixes that are permitted as a key but not as a folder.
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
		folder := below(prefix)
		// Keys read from inside the folder for another prefix would make this one a partial read.
		inside := func(s span) bool { return folder.start <= s.start && s.end <= folder.end }
		a.lone[prefix] = a.denied[folder] && !a.denied[exactly(prefix)] && !slices.ContainsFunc(permitted, inside)
	}
	return a, nil
}

func (a access) permitted(spans []span) []span {
	return slices.DeleteFunc(spans, func(s span) bool { return a.denied[s] })
}

// failures returns the prefixes that the sorted pairs do not serve. A permitted
// folder is enough, since grants on "/app/" are the rule and leave out the key "/app".
func (a access) failures(s *session, prefixes []string, pairs []memkv.Pair) map[string]error {
	failed := map[string]error{}
	for _, prefix := range prefixes {
		if !a.denied[below(prefix)] {
			continue
		}
		_, exists := slices.BinarySearchFunc(pairs, prefix, func(p memkv.Pair, key string) int { return cmp.Compare(p.Key, key) })
		cause := "permission denied"
		if a.lone[prefix] {
			if exists {
				continue
			}
			cause = "no such key, and permission denied for what is below it"
		}
		failed[prefix] = s.node.blame(refusal(fmt.Sprintf("%s; grant a role of the user read access with --prefix %s, or change -username",
			cause, below(prefix).start)))
	}
	return failed
}
