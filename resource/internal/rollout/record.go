// Package rollout lets the hosts that share a name take a change of keys in turn. They agree through the store
// itself: safety comes from compare-and-swap alone, and timers only make it move. [Member] is the protocol,
// which has no goroutine, connection or clock, and [Store] carries out what it asks for.
package rollout

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/confd/confd/resource/status"
)

const format = 1

// Record is what all hosts of a rollout follow.
type Record struct {
	Format int `json:"format"`
	// Origin is random, and Counter rises with each swap. Reset says that an operator has made this origin.
	Origin  string `json:"origin"`
	Counter uint64 `json:"counter"`
	Reset   bool   `json:"reset,omitempty"`
	// Generation orders the records under one name by when each last took keys, and Covers is what this one stages.
	Generation uint64 `json:"generation"`
	Covers     Covers `json:"covers"`

	Phase     status.Phase `json:"phase"`
	Released  Copy         `json:"released"`
	Candidate Copy         `json:"candidate,omitzero"`
	// Keys are the first of those in which the two differ, and MoreKeys counts the rest.
	Keys     []status.Key `json:"keys,omitempty"`
	MoreKeys int          `json:"more_keys,omitempty"`
	// Attempt rises with each proposal, retry and release by hand. Began is its time by the proposer's clock, for people only.
	Attempt uint64    `json:"attempt"`
	Began   time.Time `json:"began,omitzero"`
	// Driver is empty until a host takes the role. Fleet is how many hosts had last answered.
	Driver string `json:"driver,omitempty"`
	Fleet  int    `json:"fleet,omitempty"`
	// Wave is 0 during the roll call. It may have Size hosts, and has Hosts. Promoted ends its bake.
	Wave     int      `json:"wave,omitempty"`
	Size     int      `json:"size,omitempty"`
	Hosts    []string `json:"hosts,omitempty"`
	Promoted bool     `json:"promoted,omitempty"`
	// Unwell counts the waves that had an unwell host, while none has passed.
	Unwell int   `json:"unwell,omitempty"`
	Halt   *Halt `json:"halt,omitempty"`
}

// Halt is why a rollout has stopped.
type Halt struct {
	Host   string `json:"host,omitempty"`
	Reason string `json:"reason"`
	// Unproven says that no host could try the change, so that it starts again when one can.
	Unproven bool `json:"unproven,omitempty"`
}

func (h Halt) String() string {
	if h.Host == "" {
		return h.Reason
	}
	return h.Host + ": " + h.Reason
}

// Copy says where the keys of a version are kept.
type Copy struct {
	ID     string `json:"id"`
	Name   string `json:"name"`
	Pieces int    `json:"pieces"`
}

// Report is a host's own key.
type Report struct {
	Format int `json:"format"`
	// Instance is random for each process, and Beat rises with each write, so that no value comes twice.
	Instance string `json:"instance"`
	Beat     uint64 `json:"beat"`
	Runs     string `json:"runs,omitempty"`
	// State and Reason are of that attempt.
	Attempt uint64           `json:"attempt,omitempty"`
	State   status.HostState `json:"state,omitempty"`
	Reason  string           `json:"reason,omitempty"`
	// Left says that it has stopped cleanly, and Twin that another process writes this key too.
	Left bool `json:"left,omitempty"`
	Twin bool `json:"twin,omitempty"`
}

// on returns its state in an attempt, or "" if it has not answered.
func (r Report) on(attempt uint64) status.HostState {
	if r.Attempt != attempt {
		return ""
	}
	return r.State
}

// final reports whether nobody changes that state within its attempt.
func final(s status.HostState) bool {
	return s != "" && s != status.HostWaiting && s != status.HostPaused && s != status.HostApplying
}

// Host is a report with the name and the version of its key.
type Host struct {
	Report
	ID, Version string
}

// These are the errors of a store that has answered.
var (
	ErrNoRecord  = fmt.Errorf("%w: it is gone", ErrBadRecord)
	ErrBadRecord = errors.New("the rollout's record in the store cannot be used")
	ErrNewer     = errors.New("from a newer confd")
)

func decodeRecord(value []byte) (r Record, _ error) {
	err := json.Unmarshal(value, &r)
	switch {
	case r.Format > format:
		return Record{}, fmt.Errorf("%w: it has format %d, %w", ErrBadRecord, r.Format, ErrNewer)
	case err != nil, r.Format != format, r.Origin == "", r.Released.ID == "",
		r.Phase != status.Released && (r.Candidate.ID == "" || r.Phase != status.Rolling && (r.Phase != status.Halted || r.Halt == nil)):
		return Record{}, fmt.Errorf("%w: it is damaged", ErrBadRecord)
	}
	return r, nil
}

// Seen is the newest record that a host has known.
type Seen struct {
	Origin  string `json:"origin"`
	Counter uint64 `json:"counter"`
}

// Admits returns why r cannot have followed what was seen, or nil.
func (s Seen) Admits(r Record) error {
	switch {
	case s.Origin == "" || r.Origin != s.Origin && r.Reset:
	case r.Origin != s.Origin:
		return fmt.Errorf("%w: it is not the one that this host knew, so the store has been wiped or replaced", ErrBadRecord)
	case r.Counter < s.Counter:
		return fmt.Errorf("%w: it is older than one that this host has seen, so the store has been restored or has lost a write", ErrBadRecord)
	}
	return nil
}

// settled returns r with nothing under way, and that version released.
func (r Record) settled(released Copy) Record {
	return Record{
		Format: format, Origin: r.Origin, Counter: r.Counter, Reset: r.Reset, Generation: r.Generation, Covers: r.Covers,
		Phase: status.Released, Released: released, Attempt: r.Attempt, Fleet: r.Fleet,
	}
}

// again returns the start of a new attempt at r's candidate.
func (r Record) again(driver string, now time.Time) Record {
	next := r.settled(r.Released)
	next.Phase, next.Candidate, next.Keys, next.MoreKeys = status.Rolling, r.Candidate, r.Keys, r.MoreKeys
	next.Attempt, next.Began, next.Driver = r.Attempt+1, now.UTC().Truncate(time.Second), driver
	return next
}

func (r Record) halted(h Halt) Record {
	r.Phase, r.Halt, r.Driver = status.Halted, &h, ""
	return r
}

// outdated reports whether keys of that id call for another record. A write during a rollout
// waits for its end, so that steady writes cannot starve the last hosts, unless it takes the change back.
func (r Record) outdated(id string) bool {
	switch r.Phase {
	case status.Released:
		return id != r.Released.ID
	case status.Halted:
		return id != r.Candidate.ID
	}
	return id == r.Released.ID
}
