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
	// refused, unless nil, are the present keys, which another record has halted.
	refused Version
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
	next, err := s.inherit(ctx, f, present)
	if err == nil && (next.Keys.ID() != f.Keys.ID() || next.refused != nil) {
		return next, nil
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
	return s.inherit(ctx, Footing{Record: Record{Origin: rand.Text(), Covers: s.Covers}, Keys: present}, present)
}

// later returns the other records of this name whose generation is above after, the latest last.
func (s *Store) later(ctx context.Context, after uint64) (others []Record, _ error) {
	items, err := s.Swapper.List(ctx, s.Folder, false)
	if err != nil {
		return nil, err
	}
	for _, item := range items {
		if path.Base(item.Key) != "record" || path.Dir(path.Dir(item.Key)) != s.Folder || item.Key == s.RecordKey() {
			continue
		}
		if item, err = s.Swapper.Get(ctx, item.Key); err != nil {
			return nil, err
		}
		// One that is damaged stops its own hosts, and has nothing to give.
		if r, err := decodeRecord(item.Value); err == nil && r.Generation > after {
			others = append(others, r)
		}
	}
	slices.SortStableFunc(others, func(a, b Record) int { return cmp.Compare(a.Generation, b.Generation) })
	return others, nil
}

// lead makes r the latest record of its name, so that one which hosts have left does not give its old keys to the next edit.
func (s *Store) lead(ctx context.Context, r Record) (Record, error) {
	others, err := s.later(ctx, max(r.Generation, 1)-1)
	for _, other := range others {
		r.Generation = other.Generation + 1
	}
	return r, err
}

// inherit lays over f's keys what the later records of this name have released, and takes
// over a halt of the keys present, so that an edit of a resource lets no halted change through.
func (s *Store) inherit(ctx context.Context, f Footing, present Version) (Footing, error) {
	others, err := s.later(ctx, f.Record.Generation)
	if err != nil {
		return f, err
	}
	f.Record = f.Record.settled(f.Record.Released)
	for _, r := range others {
		if f.Record.Generation = r.Generation; !s.Covers.overlaps(r.Covers) {
			continue
		}
		other := &Store{Swapper: s.Swapper, Folder: s.Folder, Covers: r.Covers}
		its, err := other.Fetch(ctx, r.Released)
		if err != nil {
			return f, err
		}
		if f.Keys = s.Covers.overlay(f.Keys, r.Covers, its); r.Phase != status.Halted || r.Halt.Unproven {
			continue
		}
		refused, err := other.Fetch(ctx, r.Candidate)
		if err != nil {
			return f, err
		}
		if id := present.ID(); s.Covers.overlay(present, r.Covers, refused).ID() == id && s.Covers.overlay(present, r.Covers, its).ID() != id {
			f.Record.Halt, f.Record.Began, f.refused = r.Halt, r.Began, present
		}
	}
	if f.Keys.ID() == present.ID() {
		f.Record.Halt, f.refused = nil, nil
	}
	f.Due = true
	f.Record.Generation++
	return f, nil
}

// Found writes the record that f is due.
func (s *Store) Found(ctx context.Context, f Footing) error {
	if f.version != "" {
		f.Record.Attempt++
	}
	c, err := s.putCopy(ctx, f.Keys, f.Record.Attempt)
	r := f.Record.settled(c)
	if err == nil && f.refused != nil {
		r = r.halted(*f.Record.Halt)
		r.Began = f.Record.Began
		r.Keys, r.MoreKeys = s.Covers.Changes(f.Keys, f.refused)
		r.Candidate, err = s.putCopy(ctx, f.refused, r.Attempt)
	}
	if err == nil {
		_, _, err = s.putRecord(ctx, r, f.version)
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
