package rollout

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/confd/confd/backends"
)

// Store is one record with its hosts and copies. Call its methods one at a time.
type Store struct {
	Swapper backends.Swapper
	// Folder is that of the rollout's name.
	Folder string
	Covers Covers
	// Read returns the staged keys as the store has them now.
	Read func(context.Context) (Version, error)

	// decoded spares a driver the work of decoding the reports that have not changed.
	decoded map[string]Host
}

func (s *Store) key(parts ...string) string {
	return path.Join(append([]string{s.Folder, s.Covers.Hash()}, parts...)...)
}

// RecordKey is the key to watch.
func (s *Store) RecordKey() string { return s.key("record") }

// Record returns the record and the version of its key. With ErrBadRecord it still has the latter.
func (s *Store) Record(ctx context.Context) (Record, string, error) {
	item, err := s.Swapper.Get(ctx, s.RecordKey())
	if err != nil {
		return Record{}, "", err
	}
	if item.Version == "" {
		return Record{}, "", ErrNoRecord
	}
	r, err := decodeRecord(item.Value)
	if err == nil && r.Covers.Hash() != s.Covers.Hash() {
		r, err = Record{}, fmt.Errorf("%w: it was created for a different set of keys", ErrBadRecord)
	}
	return r, item.Version, err
}

// write says how far a missing right must reach, since a store names only the folder of the one key.
func (s *Store) write(ctx context.Context, key, version string, value []byte) (string, error) {
	version, err := s.Swapper.Swap(ctx, key, version, value)
	if errors.Is(err, backends.ErrRefused) {
		err = fmt.Errorf("confd needs permission to write all keys below %s: %w", s.Folder, err)
	}
	return version, err
}

func (s *Store) swap(ctx context.Context, key, version string, value any) (string, error) {
	text, _ := json.Marshal(value) // plain data
	return s.write(ctx, key, version, text)
}

func (s *Store) putRecord(ctx context.Context, r Record, version string) (Record, string, error) {
	r.Counter++
	version, err := s.swap(ctx, s.RecordKey(), version, r)
	return r, version, err
}

// hostOf takes a damaged report for one that has never answered.
func hostOf(item backends.Item) Host {
	h := Host{ID: path.Base(item.Key), Version: item.Version}
	if json.Unmarshal(item.Value, &h.Report) != nil || h.Format != format {
		h.Report = Report{}
	}
	return h
}

// Host returns one report, whose version is empty if there is none.
func (s *Store) Host(ctx context.Context, id string) (Host, error) {
	item, err := s.Swapper.Get(ctx, s.key("hosts", id))
	item.Key = id
	return hostOf(item), err
}

// Hosts returns all reports, by name.
func (s *Store) Hosts(ctx context.Context) ([]Host, error) {
	items, err := s.Swapper.List(ctx, s.key("hosts"), true)
	hosts, decoded := make([]Host, len(items)), make(map[string]Host, len(items))
	for i, item := range items {
		if hosts[i] = s.decoded[item.Key]; hosts[i].Version != item.Version {
			hosts[i] = hostOf(item)
		}
		decoded[item.Key] = hosts[i]
	}
	s.decoded = decoded
	return hosts, err
}

func (s *Store) putHost(ctx context.Context, h Host) (_ Host, err error) {
	h.Format, h.Beat = format, h.Beat+1
	h.Version, err = s.swap(ctx, s.key("hosts", h.ID), h.Version, h.Report)
	return h, err
}

// putCopy names a copy after its bytes, so that hosts which write one at the same time write the same.
func (s *Store) putCopy(ctx context.Context, v Version, attempt uint64) (Copy, error) {
	packed, err := v.encode()
	if err != nil {
		return Copy{}, err
	}
	c := Copy{ID: v.ID(), Name: fmt.Sprintf("%d-%s", attempt, sum(packed))}
	for piece := range slices.Chunk(packed, backends.MaxItem) {
		if _, err := s.write(ctx, s.key("versions", c.Name, strconv.Itoa(c.Pieces)), "", piece); err != nil && !errors.Is(err, backends.ErrConflict) {
			return Copy{}, err
		}
		c.Pieces++
	}
	return c, nil
}

// Fetch returns the version that c names.
func (s *Store) Fetch(ctx context.Context, c Copy) (Version, error) {
	var packed []byte
	for n := range min(c.Pieces, mostBytes/backends.MaxItem+1) {
		item, err := s.Swapper.Get(ctx, s.key("versions", path.Base(c.Name), strconv.Itoa(n)))
		if err != nil {
			return nil, err
		}
		packed = append(packed, item.Value...)
	}
	v, err := decodeVersion(packed)
	if err != nil || v.ID() != c.ID {
		return nil, fmt.Errorf("%w: the copy of the keys that it names is gone or damaged", ErrBadRecord)
	}
	return v, nil
}

// propose brings r up to the store's keys. They are read after r was, so that a host with stale ones cannot propose those.
func (s *Store) propose(ctx context.Context, op Op, released Version, now time.Time) (result Result) {
	if result.Keys, result.Err = s.Read(ctx); result.Err != nil {
		return result
	}
	r := op.Record
	switch result.ID = result.Keys.ID(); {
	case !r.outdated(result.ID):
		return result
	case result.ID == r.Released.ID:
		r = r.settled(r.Released)
	default:
		if r, result.Err = s.lead(ctx, r); result.Err != nil {
			return result
		}
		if r.Candidate, result.Err = s.putCopy(ctx, result.Keys, r.Attempt+1); result.Err != nil {
			return result
		}
		r.Keys, r.MoreKeys = s.Covers.Changes(released, result.Keys)
		r = r.again(op.Host.ID, now)
	}
	result.Record, result.Version, result.Err = s.putRecord(ctx, r, op.Version)
	return result
}

// copies returns the attempt of each piece of a copy, by key.
func (s *Store) copies(ctx context.Context) (map[string]uint64, error) {
	items, err := s.Swapper.List(ctx, s.key("versions"), false)
	attempts := map[string]uint64{}
	for _, item := range items {
		number, _, _ := strings.Cut(path.Base(path.Dir(item.Key)), "-")
		attempts[item.Key], _ = strconv.ParseUint(number, 10, 64) // a stray key counts as old
	}
	return attempts, err
}

// tidy deletes the copies that r does not name and no later record can, and once r is released, the keys of hosts that have gone.
func (s *Store) tidy(ctx context.Context, r Record, hosts []Host) error {
	attempts, err := s.copies(ctx)
	if err != nil {
		return err
	}
	remove := func(key, version string) error {
		if _, err := s.write(ctx, key, version, nil); !errors.Is(err, backends.ErrConflict) {
			return err
		}
		return nil
	}
	for _, key := range sortedKeys(attempts) {
		if name := path.Base(path.Dir(key)); attempts[key] > r.Attempt || name == r.Released.Name || name == r.Candidate.Name {
			continue
		}
		item, err := s.Swapper.Get(ctx, key)
		if err == nil && item.Version != "" {
			err = remove(key, item.Version)
		}
		if err != nil {
			return err
		}
	}
	for _, h := range hosts {
		if h.Left || h.Attempt < r.Attempt || h.Instance == "" {
			if err := remove(s.key("hosts", h.ID), h.Version); err != nil {
				return err
			}
		}
	}
	return nil
}

// Do carries out op. Released is the version that its record has as that.
func (s *Store) Do(ctx context.Context, op Op, released Version, now time.Time) (result Result) {
	switch op.Kind {
	case GetRecord:
		result.Record, result.Version, result.Err = s.Record(ctx)
	case PutRecord:
		result.Record, result.Version, result.Err = s.putRecord(ctx, op.Record, op.Version)
	case GetOwn, GetDriver:
		result.Host, result.Err = s.Host(ctx, op.Host.ID)
	case PutOwn, PutOther:
		result.Host, result.Err = s.putHost(ctx, op.Host)
	case ListHosts:
		result.Hosts, result.Err = s.Hosts(ctx)
	case Fetch:
		result.Keys, result.Err = s.Fetch(ctx, op.Copy)
		result.ID = op.Copy.ID
	case Propose:
		result = s.propose(ctx, op, released, now)
	case Tidy:
		result.Err = s.tidy(ctx, op.Record, op.Hosts)
	}
	return result
}
