package consul

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/consul/api"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/memkv"
)

// group is prefixes that one query reads, and so sees at one moment. Names here
// are Consul's with a slash in front.
type group struct {
	root     string
	prefixes []string
	listing
}

// listing is a group's part of one reply.
type listing struct {
	keys  memkv.Snapshot
	index uint64
	// size is roughly the bytes of the whole reply.
	size int
	// filtered says that the server owned up to hiding keys, as 1.11 and later do.
	filtered bool
}

// load reads the prefixes in as few groups as it can.
func (s *session) load(ctx context.Context, prefixes []string) (backends.State, []*group, error) {
	token, err := s.readToken()
	if err != nil {
		return backends.State{}, nil, err
	}
	denied, err := s.denied(ctx, token, prefixes, false)
	if err != nil {
		return backends.State{}, nil, err
	}
	var todo, groups []*group
	if allowed := without(prefixes, denied); len(allowed) > 0 {
		todo = append(todo, &group{root: ancestor(allowed), prefixes: allowed})
	}
	for ; len(todo) > 0; todo = todo[1:] {
		g := todo[0]
		g.listing, err = s.list(ctx, g, token, 0)
		if isDenied(err) || errors.Is(err, errTooLarge) {
			parts, stuck := g.split()
			todo, denied = append(todo, parts...), append(denied, stuck...)
			continue
		}
		if err != nil {
			return backends.State{}, nil, err
		}
		// The rules may have changed since the first check.
		late, err := s.denied(ctx, token, g.doubtful(), g.filtered)
		if err != nil {
			return backends.State{}, nil, err
		}
		g.prefixes, denied = without(g.prefixes, late), append(denied, late...)
		groups = append(groups, g)
	}
	return s.state(groups, denied), groups, nil
}

func (s *session) state(groups []*group, denied []string) backends.State {
	state := backends.State{Failed: map[string]error{}}
	for _, prefix := range denied {
		state.Failed[prefix] = s.blame(s.denial(prefix))
	}
	for _, g := range groups {
		for name, value := range g.keys.Prefixed("") {
			state.Pairs = append(state.Pairs, memkv.Pair{Key: name, Value: value})
		}
	}
	return state
}

// list reads g, once the store is past index.
func (s *session) list(ctx context.Context, g *group, token string, index uint64) (listing, error) {
	q := query{token: token, index: index}
	if !slices.ContainsFunc(g.prefixes, func(p string) bool { return len(p) <= len(g.root) }) {
		if _, known := s.tooLarge.Load(g.root); known {
			return listing{}, errTooLarge
		}
		q.limit = s.ancestorLimit
	}
	var all api.KVPairs
	meta, err := s.call(ctx, q, func(o *api.QueryOptions) (meta *api.QueryMeta, err error) {
		all, meta, err = s.kv.List(g.root, o)
		return meta, err
	})
	if errors.Is(err, errTooLarge) {
		s.tooLarge.Store(g.root, true)
		s.log.Warn(fmt.Sprintf("Consul holds over %d MiB under %s, so the prefixes below it are read apart, and a transaction across them may be seen in parts",
			s.ancestorLimit>>20, g.root))
	}
	if err != nil {
		return listing{}, err
	}
	l := listing{index: meta.LastIndex, filtered: meta.ResultsFilteredByACLs}
	var pairs []memkv.Pair
	for _, p := range all {
		if p == nil {
			return listing{}, errNotConsul
		}
		const overhead = 100 // the JSON around each pair
		l.size += len(p.Key) + len(p.Value) + overhead
		if name := "/" + p.Key; slices.ContainsFunc(g.prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			pairs = append(pairs, memkv.Pair{Key: name, Value: string(p.Value)})
		}
	}
	l.keys = memkv.New(pairs)
	return l, nil
}

// doubtful returns the prefixes whose part of the listing may be a denial in disguise.
func (g *group) doubtful() []string {
	return slices.DeleteFunc(slices.Clone(g.prefixes), func(prefix string) bool {
		for range g.keys.Prefixed(prefix) {
			return !g.filtered
		}
		return false
	})
}

// split regroups g one step further down: "/", "/app", "/app/", "/app/db".
// The stuck prefixes have nowhere further to go.
func (g *group) split() (parts []*group, stuck []string) {
	under := map[string][]string{}
	for _, prefix := range g.prefixes {
		rest := strings.TrimPrefix(folder(prefix), g.root)
		if rest == "" {
			stuck = append(stuck, prefix)
			continue
		}
		root := g.root + rest[:max(1, strings.Index(rest, "/"))]
		under[root] = append(under[root], prefix)
	}
	for _, root := range slices.Sorted(maps.Keys(under)) {
		parts = append(parts, &group{root: root, prefixes: under[root]})
	}
	return parts, stuck
}

// ancestor returns the first of the sorted prefixes if it fetches the others, or else their nearest common folder.
func ancestor(prefixes []string) string {
	root, last := prefixes[0], prefixes[len(prefixes)-1]
	for !strings.HasPrefix(last, root) {
		root = root[:strings.LastIndex(root[:len(root)-1], "/")+1]
	}
	return root
}

func folder(prefix string) string { return strings.TrimSuffix(prefix, "/") + "/" }

func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(s string) bool { return slices.Contains(some, s) })
}
