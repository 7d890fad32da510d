package kubernetes

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/fanout"
	"github.com/confd/confd/internal/keypath"
	"github.com/confd/confd/memkv"
)

// parallel is how many lists run at once.
const parallel = 8

// survey is what some prefixes fetch.
type survey struct {
	*backend
	prefixes []string
	// answers has no query for a name whose whole folder could be had.
	answers map[query]answer
	history backends.History
	// awaited has the Services that the last state took for unknown.
	awaited []string
}

// answer is a collection, or why it was denied.
type answer struct {
	*collection
	denial error
}

// survey loads whole folders first, and then the names that those have not brought.
func (b *backend) survey(ctx context.Context, prefixes []string, load func(context.Context, query) (*collection, error)) (*survey, error) {
	s := &survey{backend: b, prefixes: prefixes, answers: map[query]answer{}}
	for _, named := range []bool{false, true} {
		wanted := map[query]bool{}
		for _, prefix := range prefixes {
			queries, _ := queriesOf(prefix) // state reports it
			for _, q := range queries {
				if named == (q.name != "") && s.answers[q.whole()].collection == nil {
					wanted[q] = true
				}
			}
		}
		queries := slices.Collect(maps.Keys(wanted))
		answers, err := fanout.Map(ctx, parallel, queries, func(ctx context.Context, q query) (answer, error) {
			c, err := load(ctx, q)
			if hasCode(err, http.StatusForbidden) {
				return answer{denial: err}, nil
			}
			return answer{collection: c}, err
		})
		if err != nil {
			return nil, err
		}
		for i, a := range answers {
			if s.answers[queries[i]] = a; a.collection != nil {
				s.history = backends.History{ID: b.namespace + "@" + a.authority, Revision: max(s.history.Revision, revision(a.version))}
			}
		}
	}
	return s, nil
}

func (s *survey) state() backends.State {
	state := backends.State{Failed: map[string]error{}, History: s.history, Secret: isSecret}
	for _, a := range s.answers {
		if a.collection == nil {
			continue
		}
		for _, keys := range a.keys {
			for key, value := range keys.Prefixed("") {
				state.Pairs = append(state.Pairs, memkv.Pair{Key: key, Value: value})
			}
		}
	}
	s.awaited = nil
	for _, prefix := range s.prefixes {
		if err := s.failure(prefix); err != nil {
			state.Failed[prefix] = err
		}
	}
	return state
}

func isSecret(key string) bool { return keypath.Within(key, "/"+secrets) }

// failure returns why the keys of prefix are not known, or nil.
func (s *survey) failure(prefix string) error {
	queries, err := queriesOf(prefix)
	if err != nil {
		return s.blame(err)
	}
	for _, q := range queries {
		c := cmp.Or(s.answers[q].collection, s.answers[q.whole()].collection)
		switch {
		case c == nil:
			return s.answers[q].denial
		case q.folder != services || q.name == "":
			continue
		case c.slices[q.name] != nil:
			s.services.Store(q.name, nil)
		}
		// A Service that has scaled to zero keeps an empty slice.
		if _, seen := s.services.Load(q.name); !seen {
			s.awaited = append(s.awaited, q.name)
			return s.blame(backends.Mark(backends.ErrUnknownGroup, fmt.Errorf(
				"the namespace %q has no EndpointSlice of a Service %q; check the name, -namespace and -selector, or set allow_empty = true", s.namespace, q.name)))
		}
	}
	return nil
}
