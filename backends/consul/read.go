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
	"github.com/confd/confd/internal/keypath"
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
	keys    memkv.Snapshot
	outline // of all keys in the reply
	// parts, if any, were read in place of the root, to avoid an omitted folder.
	parts []group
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
	failed, err := s.unreadable(ctx, token, prefixes, false)
	if err != nil {
		return backends.State{}, nil, err
	}
	allowed := without(prefixes, slices.Collect(maps.Keys(failed)))
	before, witness, err := s.firstRevision(ctx, allowed)
	if err != nil {
		return backends.State{}, nil, err
	}
	var todo, groups []*group
	if len(allowed) > 0 {
		todo = append(todo, &group{root: keypath.CommonStart(allowed), prefixes: allowed})
	}
	for ; len(todo) > 0; todo = todo[1:] {
		g := todo[0]
		for err = errOccupied; errors.Is(err, errOccupied); {
			g.parts = s.partsOf(g)
			g.listing, err = s.list(ctx, g, token, 0)
		}
		if isDenied(err) || isBadName(err) || errors.Is(err, errTooLarge) {
			if slices.Contains(g.prefixes, g.root) {
				if failed[g.root] = listDenial(g.root); isBadName(err) {
					failed[g.root] = badName(g.root)
				}
			}
			todo = append(todo, g.split()...)
			continue
		}
		if err != nil {
			return backends.State{}, nil, err
		}
		// The rules may have changed since the first check.
		late, err := s.unreadable(ctx, token, g.doubtful(), g.filtered)
		if err != nil {
			return backends.State{}, nil, err
		}
		maps.Copy(failed, late)
		g.prefixes = without(g.prefixes, slices.Collect(maps.Keys(late)))
		groups, before = append(groups, g), max(before, g.index)
	}
	for prefix, reason := range failed {
		failed[prefix] = s.blame(reason)
	}
	state := backends.State{Failed: failed}
	for _, g := range groups {
		state.Pairs = appendPairs(state.Pairs, g.keys)
	}
	if witness != "" {
		// Only now, or the lack of keys after a wipe could get the revision from before it.
		if state.History.Revision, err = s.revision(ctx, witness); err != nil {
			return backends.State{}, nil, err
		}
		if state.History.Revision < before {
			return backends.State{}, nil, errRewound
		}
	}
	return state, groups, nil
}

func appendPairs(pairs []memkv.Pair, keys memkv.Snapshot) []memkv.Pair {
	for name, value := range keys.Prefixed("") {
		pairs = append(pairs, memkv.Pair{Key: name, Value: value})
	}
	return pairs
}

// list reads g, once the store is past index. For a group in parts that must be 0.
func (s *session) list(ctx context.Context, g *group, token string, index uint64) (listing, error) {
	if g.parts != nil {
		return s.listParts(ctx, g, token)
	}
	return s.listWhole(ctx, g, token, index)
}

func (s *session) listWhole(ctx context.Context, g *group, token string, index uint64) (listing, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	met := map[string]bool{}
	q := query{token: token, index: index, wait: longWait}
	if !slices.Contains(g.prefixes, g.root) {
		if _, known := s.tooLarge.Load(g.root); known {
			return listing{}, errTooLarge
		}
		q.limit = s.ancestorLimit
	}
	var l listing
	keys, name := newReviser(g.keys), []byte("/")
	defer keys.stop()
	q.pair = func(key, value []byte) {
		const overhead = 100 // the JSON around each pair
		l.size += len(key) + len(value) + overhead
		l.top = addTop(l.top, g.root, key)
		name = append(name[:1], key...)
		if folder, ok := s.omits(name); ok {
			if !met[folder] && g.parts == nil && s.avoids(g, folder, index > 0) {
				cancel(errOccupied)
			}
			met[folder] = true
			return
		}
		if slices.ContainsFunc(g.prefixes, func(p string) bool { return len(name) >= len(p) && string(name[:len(p)]) == p }) {
			keys.add(name, value)
		}
	}
	meta, err := s.call(ctx, q, func(o *api.QueryOptions) (meta *api.QueryMeta, err error) {
		_, meta, err = s.client.KV().List(g.root, o)
		return meta, err
	})
	if errors.Is(context.Cause(ctx), errOccupied) {
		return listing{}, errOccupied
	}
	if errors.Is(err, errTooLarge) {
		s.tooLarge.Store(g.root, true)
		s.log.Warn(fmt.Sprintf("Consul holds over %d MiB under %s, so the prefixes below it are read apart, and a transaction across them may be seen in parts",
			s.ancestorLimit>>20, g.root))
	}
	if err != nil {
		return listing{}, err
	}
	l.keys, l.index, l.filtered = keys.snapshot(), meta.LastIndex, meta.ResultsFilteredByACLs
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
// A prefix that is g's root has nowhere further to go, and is left out.
func (g *group) split() (parts []*group) {
	under := map[string][]string{}
	for _, prefix := range without(g.prefixes, []string{g.root}) {
		rest := strings.TrimPrefix(keypath.Folder(prefix), g.root)
		root := g.root + rest[:max(1, strings.Index(rest, "/"))]
		under[root] = append(under[root], prefix)
	}
	for _, root := range slices.Sorted(maps.Keys(under)) {
		parts = append(parts, &group{root: root, prefixes: under[root]})
	}
	return parts
}

func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(s string) bool { return slices.Contains(some, s) })
}
