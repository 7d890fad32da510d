package status

import "time"

// Phase is how a rollout stands.
type Phase string

// The phases.
const (
	Released Phase = "released"
	Rolling  Phase = "rolling"
	Halted   Phase = "halted"
)

// HostState is a host's report on an attempt.
type HostState string

// The reports. A host that has not answered has none.
const (
	HostWaiting  HostState = "waiting"
	HostPaused   HostState = "paused"
	HostApplying HostState = "applying"
	HostPassed   HostState = "passed"  // healthy through the bake
	HostSame     HostState = "same"    // the change alters none of its files
	HostFailed   HostState = "failed"  // it has refused the change
	HostUnwell   HostState = "unwell"  // unhealthy or failing before the change, and after it
	HostSkipped  HostState = "skipped" // named, but it did not begin
	HostUndone   HostState = "undone"  // the rollout has ended during its turn
)

// Rollout is a rollout as one daemon sees it.
type Rollout struct {
	Name string `json:"name"`
	// Phase is empty until the record has been read. Reason says why it is halted.
	Phase   Phase  `json:"phase,omitempty"`
	Reason  string `json:"reason,omitempty"`
	Attempt uint64 `json:"attempt,omitempty"`
	Wave    int    `json:"wave,omitempty"`
	// Host is this host's report on the present attempt.
	Host HostState `json:"host,omitempty"`
	// HeldSince is since when the store has had staged keys that this host does not run, or zero.
	HeldSince time.Time `json:"held_since,omitzero"`
	// Progress is when this host last saw the record change.
	Progress time.Time `json:"progress,omitzero"`
	// Error says why the record cannot be followed, or that another daemon has this host's id.
	Error string `json:"error,omitempty"`
}

// Fleet is a rollout as its record and the hosts' reports have it.
type Fleet struct {
	Name string `json:"name"`
	// Record is the key of the record.
	Record string `json:"record"`
	Phase  Phase  `json:"phase"`
	// These are ids of versions. Present is that of the store's keys.
	Released  string `json:"released"`
	Candidate string `json:"candidate,omitempty"`
	Present   string `json:"present"`
	// Keys are the first of those that the candidate changes, and MoreKeys counts the rest.
	Keys     []Key     `json:"keys,omitempty"`
	MoreKeys int       `json:"more_keys,omitempty"`
	Attempt  uint64    `json:"attempt"`
	Began    time.Time `json:"began,omitzero"`
	Driver   string    `json:"driver,omitempty"`
	// Wave is 0 during the roll call.
	Wave      int      `json:"wave"`
	WaveHosts []string `json:"wave_hosts,omitempty"`
	// Reason says why it is halted, and HaltedBy by which host, if by any.
	HaltedBy string `json:"halted_by,omitempty"`
	Reason   string `json:"reason,omitempty"`
	Hosts    []Host `json:"hosts"` // by id
}

// Done reports whether the store's keys are released.
func (f Fleet) Done() bool { return f.Phase == Released && f.Present == f.Released }

// Refused reports whether the store's keys are those of a halted change.
func (f Fleet) Refused() bool { return f.Phase == Halted && f.Present == f.Candidate }

// Host is one daemon of a fleet.
type Host struct {
	ID string `json:"id"`
	// Runs is the id of the version that it has last reported.
	Runs   string    `json:"runs,omitempty"`
	State  HostState `json:"state,omitempty"`
	Reason string    `json:"reason,omitempty"`
	// Left says that it has stopped cleanly, and Twin that two daemons have its id.
	Left bool `json:"left,omitempty"`
	Twin bool `json:"twin,omitempty"`
}
