// Package status is how a running confd stands: the body of /status, and the source
// of the metrics, of `confd status` and of what systemd is told. It also has the entries of the history.
// Only a Diff holds values.
package status

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Report is the state at one moment.
type Report struct {
	// Ready says that every resource has been applied at least once. It then stays true.
	Ready bool `json:"ready"`
	// Started says that every resource has had its first pass, well or not. It then stays true.
	Started bool `json:"started"`
	// Stopped says that no confd runs, so that the report is only what the state folder has.
	Stopped bool `json:"stopped,omitempty"`
	// Problems are the faults that belong to no resource or store, such as a broken confd.toml.
	Problems     []string      `json:"problems"`
	Stores       []Store       `json:"stores"`
	Resources    []Resource    `json:"resources"` // by name
	Rollouts     []Rollout     `json:"rollouts,omitempty"`
	Certificates []Certificate `json:"certificates,omitempty"` // by resource and dest
	// ChangeToReload has the times from seeing a change to the end of its reload.
	ChangeToReload Histogram `json:"-"`
}

// Store is one source of keys.
type Store struct {
	Name string `json:"name"`
	// Connected says that the last read worked, and that no watch has failed since.
	Connected bool `json:"connected"`
	// StaleSince is when the keys in use were last known to be current. It is zero if
	// they are current, and if there are none yet.
	StaleSince time.Time `json:"stale_since,omitzero"`
	// Cached says that keys from -cache-dir are in use.
	Cached bool   `json:"cached"`
	Error  string `json:"error,omitempty"`
}

// Certificate is one of pkiCert that a dest holds, or holds the key of.
type Certificate struct {
	Resource string    `json:"resource"`
	Dest     string    `json:"dest"`
	Serial   string    `json:"serial"`
	Renews   time.Time `json:"renews"`
	Expires  time.Time `json:"expires"`
	// Error is why the last try to renew it has failed.
	Error string `json:"error,omitempty"`
}

// Left says how long c is still valid.
func (c Certificate) Left(now time.Time) string {
	left := c.Expires.Sub(now)
	switch {
	case left <= 0:
		return "has expired"
	case left > 2*time.Minute:
		return "expires in " + strings.TrimSuffix(left.Truncate(time.Minute).String(), "0s")
	}
	return "expires in " + left.Round(time.Second).String()
}

// State is how a resource stands.
type State string

// The states of a resource.
const (
	Waiting State = "waiting" // its first pass is still to come
	OK      State = "ok"
	Differs State = "differs" // -noop leaves dest out of sync
	Failing State = "failing"
	Paused  State = "paused"
	// Held is for files that are in sync with other keys than the store's, as a rollout has them.
	Held State = "held"
	// Unhealthy is for files that are in sync while health_cmd fails, as it did before them.
	Unhealthy State = "unhealthy"
)

// Step is the part of a resource's way that has failed.
type Step string

// The steps, in order.
const (
	Load    Step = "load"
	Read    Step = "read"
	Staging Step = "rollout"
	Depends Step = "depends"
	Render  Step = "render"
	Write   Step = "write"
	Check   Step = "check"
	Verify  Step = "verify"
	Reload  Step = "reload"
	Health  Step = "health"
)

// Resource is one resource file.
type Resource struct {
	Name  string `json:"name"`
	Dest  string `json:"dest"` // empty if the file is too broken to say
	State State  `json:"state"`
	// Step and Error say why it is failing, or what it is waiting for.
	Step  Step   `json:"step,omitempty"`
	Error string `json:"error,omitempty"`
	// LastSuccess is when dest was last written or found in sync.
	LastSuccess time.Time `json:"last_success,omitzero"`
	// LastChange is when this process last wrote dest.
	LastChange time.Time `json:"last_change,omitzero"`
	ReloadOwed bool      `json:"reload_owed"`
	// Pause is set while it is paused, even if it is failing too.
	Pause *Pause `json:"pause,omitempty"`
	// Failures counts them since the start.
	Failures map[Step]uint64 `json:"failures,omitempty"`
}

// Pause is an operator's word that a resource's files are to be left alone.
type Pause struct {
	Since time.Time `json:"since"`
	// Until is zero for a pause that lasts until it is resumed.
	Until  time.Time `json:"until,omitzero"`
	Reason string    `json:"reason,omitempty"`
	// With names the paused resource that this one depends on or is bundled with, if it is not paused itself.
	With string `json:"with,omitempty"`
}

// Healthy reports whether confd runs and nothing is failing, waiting, paused or stale.
func (r Report) Healthy() bool {
	return !r.Stopped && len(r.Problems) == 0 && r.count(OK) == len(r.Resources) && r.unrenewed() == nil &&
		!slices.ContainsFunc(r.Rollouts, func(r Rollout) bool { return r.Error != "" }) && !slices.ContainsFunc(r.Stores, func(s Store) bool { return !s.Connected })
}

// unrenewed returns the first to expire of the certificates that cannot be renewed, or nil.
func (r Report) unrenewed() (first *Certificate) {
	for _, c := range r.Certificates {
		if c.Error != "" && (first == nil || c.Expires.Before(first.Expires)) {
			first = &c
		}
	}
	return first
}

func (r Report) count(state State) (n int) {
	for _, resource := range r.Resources {
		if resource.State == state {
			n++
		}
	}
	return n
}

// Summary is the report in one line.
func (r Report) Summary() string {
	line := fmt.Sprintf("%d of %d resources in sync", r.count(OK), len(r.Resources))
	if r.Stopped {
		line = "confd is not running"
	}
	if paused := slices.DeleteFunc(slices.Clone(r.Resources), func(res Resource) bool { return res.Pause == nil }); len(paused) > 0 {
		line += fmt.Sprintf("; %d paused, first %s", len(paused), paused[0].Name)
	}
	if n := r.count(Unhealthy); n > 0 {
		line += fmt.Sprintf("; %d in sync but unhealthy", n)
	}
	if n := r.count(Differs); n > 0 {
		line += fmt.Sprintf("; %d out of sync, left unchanged by -noop", n)
	}
	if i := slices.IndexFunc(r.Resources, func(res Resource) bool { return res.State == Failing }); i >= 0 {
		line += fmt.Sprintf("; %d failing, first %s at %s", r.count(Failing), r.Resources[i].Name, r.Resources[i].Step)
	}
	if c := r.unrenewed(); c != nil {
		line += fmt.Sprintf("; cannot renew the certificate of %s, which %s", c.Resource, c.Left(time.Now()))
	}
	for _, rollout := range r.Rollouts {
		if rollout.Error != "" {
			line += fmt.Sprintf("; the rollout %s has an error", rollout.Name)
		} else if rollout.Phase == Rolling || rollout.Phase == Halted {
			line += fmt.Sprintf("; the rollout %s is %s", rollout.Name, rollout.Phase)
		}
	}
	for _, s := range r.Stores {
		switch {
		case s.Cached:
			line += fmt.Sprintf("; stale: %s is unavailable, using the cache", s.Name)
		case !s.StaleSince.IsZero():
			line += fmt.Sprintf("; stale: %s is unavailable", s.Name)
		case !s.Connected:
			line += "; waiting for " + s.Name
		}
	}
	if len(r.Problems) > 0 {
		line += "; " + r.Problems[0]
	}
	return line
}

// Histogram counts durations. A copy shares nothing with the original.
type Histogram struct {
	Count uint64
	Sum   time.Duration
	upTo  [len(bounds)]uint64
}

var bounds = [...]float64{0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300}

// Observe adds d.
func (h *Histogram) Observe(d time.Duration) {
	h.Count++
	h.Sum += d
	for i, bound := range bounds {
		if d.Seconds() <= bound {
			h.upTo[i]++
		}
	}
}

// Buckets returns how many durations were at most each number of seconds.
func (h Histogram) Buckets() map[float64]uint64 {
	buckets := make(map[float64]uint64, len(bounds))
	for i, bound := range bounds {
		buckets[bound] = h.upTo[i]
	}
	return buckets
}
