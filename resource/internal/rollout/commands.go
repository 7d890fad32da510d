package rollout

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/resource/status"
)

// update swaps the record for what change makes of it, anew for as long as hosts get in between.
func (s *Store) update(ctx context.Context, change func(Record) (Record, error)) error {
	for {
		r, version, err := s.Record(ctx)
		if err == nil {
			r, err = change(r)
		}
		if err == nil {
			_, _, err = s.putRecord(ctx, r, version)
		}
		if !errors.Is(err, backends.ErrConflict) {
			return err
		}
	}
}

func needs(r Record, phase status.Phase) error {
	if r.Phase != phase {
		return fmt.Errorf("the rollout is %s, not %s", r.Phase, phase)
	}
	return nil
}

// Abort halts a rollout.
func (s *Store) Abort(ctx context.Context) error {
	return s.update(ctx, func(r Record) (Record, error) {
		if r.Phase == status.Halted && r.Halt.Unproven { // which would start again by itself
			r.Phase = status.Rolling
		}
		return r.halted(Halt{Reason: "aborted by an operator"}), needs(r, status.Rolling)
	})
}

// Retry starts a halted change again.
func (s *Store) Retry(ctx context.Context, now time.Time) error {
	return s.update(ctx, func(r Record) (Record, error) { return r.again("", now), needs(r, status.Halted) })
}

// Promote ends the bake of the present wave.
func (s *Store) Promote(ctx context.Context) error {
	wave := [2]uint64{}
	return s.update(ctx, func(r Record) (Record, error) {
		if now := [2]uint64{r.Attempt, uint64(r.Wave)}; wave != [2]uint64{} && wave != now {
			return r, errors.New("that wave has already ended")
		} else if wave = now; r.Phase == status.Rolling && r.Wave == 0 {
			return r, errors.New("no wave has begun yet")
		}
		r.Promoted = true
		return r, needs(r, status.Rolling)
	})
}

// Release gives the present keys to all hosts at once.
func (s *Store) Release(ctx context.Context) error {
	return s.update(ctx, func(r Record) (Record, error) { return s.released(ctx, r) })
}

func (s *Store) released(ctx context.Context, r Record) (Record, error) {
	keys, err := s.Read(ctx)
	if err == nil {
		r, err = s.lead(ctx, r)
	}
	if err != nil {
		return r, err
	}
	r.Attempt++
	c, err := s.putCopy(ctx, keys, r.Attempt)
	return r.settled(c), err
}

// Reset makes a record that all hosts accept, with the present keys as released.
func (s *Store) Reset(ctx context.Context) error {
	for {
		old, version, err := s.Record(ctx)
		if err != nil && !errors.Is(err, ErrBadRecord) {
			return err
		}
		attempts, err := s.copies(ctx)
		hosts, hostsErr := s.Hosts(ctx)
		if err = errors.Join(err, hostsErr); err != nil {
			return err
		}
		// No report or copy that is left may pass for one of the new record's.
		r := Record{Origin: rand.Text(), Reset: true, Generation: max(old.Generation, 1), Covers: s.Covers, Attempt: old.Attempt, Fleet: len(hosts)}
		for _, attempt := range attempts {
			r.Attempt = max(r.Attempt, attempt)
		}
		for _, h := range hosts {
			r.Attempt = max(r.Attempt, h.Attempt)
		}
		if r, err = s.released(ctx, r); err == nil {
			_, _, err = s.putRecord(ctx, r, version)
		}
		if !errors.Is(err, backends.ErrConflict) {
			return err
		}
	}
}

// Decided reports whether the store's keys are released or halted. It costs the same in a fleet of any size.
func (s *Store) Decided(ctx context.Context) (bool, error) {
	r, _, err := s.Record(ctx)
	if err != nil || r.Phase == status.Rolling {
		return false, err
	}
	present, err := s.Read(ctx)
	return err == nil && !r.outdated(present.ID()), err
}

// Describe returns how the rollout stands.
func (s *Store) Describe(ctx context.Context) (status.Fleet, error) {
	r, _, err := s.Record(ctx)
	if err != nil {
		return status.Fleet{}, err
	}
	hosts, err := s.Hosts(ctx)
	if err != nil {
		return status.Fleet{}, err
	}
	present, err := s.Read(ctx)
	if err != nil {
		return status.Fleet{}, err
	}
	f := status.Fleet{
		Record: s.RecordKey(), Phase: r.Phase, Released: r.Released.ID, Candidate: r.Candidate.ID, Present: present.ID(), Keys: r.Keys, MoreKeys: r.MoreKeys,
		Attempt: r.Attempt, Began: r.Began, Driver: r.Driver, Wave: r.Wave, WaveHosts: r.Hosts, Hosts: []status.Host{},
	}
	if r.Halt != nil {
		f.HaltedBy, f.Reason = r.Halt.Host, r.Halt.Reason
	}
	for _, h := range hosts {
		host := status.Host{ID: h.ID, Runs: h.Runs, State: h.on(r.Attempt), Left: h.Left, Twin: h.Twin}
		if host.State != "" {
			host.Reason = h.Reason
		}
		f.Hosts = append(f.Hosts, host)
	}
	return f, nil
}
