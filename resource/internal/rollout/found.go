package rollout

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/resource/status"
)

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// Footing is what a host starts from.
type Footing struct {
	Record Record
	// Keys are the released ones. Due says that the store's record has yet to say so.
	Keys Version
	Due  bool
	// version is that of the record's key.
	version string
}

// Find returns the footing for a host whose store has the keys present. It only reads.
func (s *Store) Find(ctx context.Context, present Version, seen Seen) (f Footing, err error) {
	f.Record, f.version, err = s.Record(ctx)
	if errors.Is(err, ErrNoRecord) && seen.Origin == "" {
		return s.first(ctx, present)
	}
	if err = cmp.Or(err, seen.Admits(f.Record)); err != nil {
		return f, err
	}
	if f.Keys = present; f.Record.Released.ID == present.ID() {
		return f, nil
	}
	if f.Keys, err = s.Fetch(ctx, f.Record.Released); errors.Is(err, ErrBadRecord) {
		if _, now, _ := s.Record(ctx); now != f.version && now != "" { // and the copy has been tidied away
			return s.Find(ctx, present, seen)
		}
	}
	if err != nil || f.Record.Candidate.ID == present.ID() {
		return f, err
	}
	// A record that all hosts left for a later one, as at an edit that is now undone, would take them back to old keys.
	hosts, err := s.Hosts(ctx)
	if err != nil || slices.ContainsFunc(hosts, func(h Host) bool { return !h.Left }) {
		return f, err
	}
	keys, generation, err := s.inherit(ctx, f.Keys, f.Record.Generation)
	if err == nil && keys.ID() != f.Keys.ID() {
		f.Keys, f.Due, f.Record.Generation = keys, true, generation+1
	}
	return f, err
}

// first returns the footing where there has never been a record.
func (s *Store) first(ctx context.Context, present Version) (Footing, error) {
	items, err := s.Swapper.List(ctx, s.key(), false)
	if err != nil {
		return Footing{}, err
	}
	if slices.ContainsFunc(items, func(item backends.Item) bool { return item.Key == s.RecordKey() }) {
		return s.Find(ctx, present, Seen{}) // another host has just made it
	}
	// A first copy may be of a host that was killed before it could make the record.
	if slices.ContainsFunc(items, func(item backends.Item) bool { return !strings.HasPrefix(item.Key, s.key("versions", "0-")) }) {
		return Footing{}, ErrNoRecord
	}
	keys, generation, err := s.inherit(ctx, present, 0)
	return Footing{Record: Record{Origin: rand.Text(), Generation: generation + 1, Covers: s.Covers}, Keys: keys, Due: true}, err
}

// inherit lays over keys what the later records of this name have released, so that an
// edit of a resource lets no halted change through. It also returns the last generation.
func (s *Store) inherit(ctx context.Context, keys Version, after uint64) (Version, uint64, error) {
	items, err := s.Swapper.List(ctx, s.Folder, false)
	if err != nil {
		return nil, 0, err
	}
	var others []Record
	for _, item := range items {
		if path.Base(item.Key) != "record" || path.Dir(path.Dir(item.Key)) != s.Folder || item.Key == s.RecordKey() {
			continue
		}
		if item, err = s.Swapper.Get(ctx, item.Key); err != nil {
			return nil, 0, err
		}
		// One that is damaged stops its own hosts, and has nothing to give.
		if r, err := decodeRecord(item.Value); err == nil && r.Generation > after {
			others = append(others, r)
		}
	}
	slices.SortStableFunc(others, func(a, b Record) int { return cmp.Compare(a.Generation, b.Generation) })
	for _, r := range others {
		if after = r.Generation; !s.Covers.overlaps(r.Covers) {
			continue
		}
		its, err := (&Store{Swapper: s.Swapper, Folder: s.Folder, Covers: r.Covers}).Fetch(ctx, r.Released)
		if err != nil {
			return nil, 0, err
		}
		keys = s.Covers.overlay(keys, r.Covers, its)
	}
	return keys, after, nil
}

// Found writes the record that f is due.
func (s *Store) Found(ctx context.Context, f Footing) error {
	if f.version != "" {
		f.Record.Attempt++
	}
	c, err := s.putCopy(ctx, f.Keys, f.Record.Attempt)
	if err == nil {
		_, _, err = s.putRecord(ctx, f.Record.settled(c), f.version)
	}
	return err
}

// Kept returns the keys with which a host's daemon starts: the candidate if it has passed that, and else those of f.
func (s *Store) Kept(ctx context.Context, f Footing, id string) (Version, error) {
	if f.Due || f.Record.Phase != status.Rolling {
		return f.Keys, nil
	}
	own, err := s.Host(ctx, id)
	if err != nil || own.on(f.Record.Attempt) != status.HostPassed {
		return f.Keys, err
	}
	return s.Fetch(ctx, f.Record.Candidate)
}
