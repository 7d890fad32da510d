package consul

import (
	"context"
	"maps"
	"slices"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/keypath"
	"github.com/confd/confd/memkv"
)

// load reads the prefixes as they were at one moment, without the folders. After errReload it must be called again.
func (s *session) load(ctx context.Context, prefixes, folders []string) (backends.State, *tree, error) {
	token, err := s.readToken()
	if err != nil {
		return backends.State{}, nil, err
	}
	failed, err := s.unreadable(ctx, token, prefixes, false)
	if err != nil {
		return backends.State{}, nil, err
	}
	t := &tree{}
	t.keep(prefixes, failed)
	for _, folder := range folders {
		t.omitted = append(t.omitted, keypath.Folder(folder))
	}
	slices.Sort(t.omitted)
	before, witness, err := s.firstRevision(ctx, t.prefixes)
	if err == nil && len(t.prefixes) > 0 {
		err = s.fill(ctx, t, token, failed)
	}
	if err != nil {
		return backends.State{}, nil, err
	}
	for prefix, reason := range failed {
		failed[prefix] = s.blame(reason)
	}
	state := backends.State{Failed: failed, Pairs: appendPairs(nil, t.keys)}
	if witness != "" {
		// Only now, or the lack of keys after a wipe could get the revision from before it.
		if state.History.Revision, err = s.revision(ctx, witness); err != nil {
			return backends.State{}, nil, err
		}
		if state.History.Revision < max(before, t.index()) {
			return backends.State{}, nil, errRewound
		}
	}
	return state, t, nil
}

// fill reads t for the first time, and adds to failed the prefixes that it has to give up.
func (s *session) fill(ctx context.Context, t *tree, token string, failed map[string]error) error {
	outlines, err := s.plan(ctx, t, token, failed)
	if err != nil {
		return err
	}
	t.keep(t.prefixes, failed)
	if err := s.settle(ctx, t, token, outlines); err != nil {
		return err
	}
	// The rules may have changed since the first check, so a prefix that looks empty may be denied.
	filtered := t.filtered.Load()
	doubtful := slices.DeleteFunc(slices.Clone(t.prefixes), func(prefix string) bool { return !filtered && hasKeys(t.keys, prefix) })
	late, err := s.unreadable(ctx, token, doubtful, filtered)
	maps.Copy(failed, late)
	t.keep(t.prefixes, failed)
	return err
}

// index returns the highest index that t has seen.
func (t *tree) index() (index uint64) {
	for _, a := range t.areas {
		index = max(index, a.index)
	}
	return index
}

func appendPairs(pairs []memkv.Pair, keys memkv.Snapshot) []memkv.Pair {
	for name, value := range keys.Prefixed("") {
		pairs = append(pairs, memkv.Pair{Key: name, Value: value})
	}
	return pairs
}

func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(s string) bool { return slices.Contains(some, s) })
}
