package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

// bakeGap spaces the probes of a service that is being watched.
const bakeGap = time.Second

// Observe has the outcome of the keys that come with it worked out for some groups, in place of the last under that name.
type Observe struct {
	Name string
	// Groups, if there are none, end it. Tag is handed back.
	Groups []string
	Tag    string
}

// Bake has the services of an Observe probed even while they are healthy, or ends that.
type Bake struct {
	Name string
	On   bool
}

// Observation is what has come of the keys of an Observe.
type Observation struct {
	Tag string
	// Settled says that every step has had its verdict on them, and Changed that a file has gone in since.
	Settled, Changed, Paused bool
	// Err is a failure that has come since. Ailing is one from before that concerns more than a child.
	Err, Ailing error
	// Unhealthy is how health_cmd has last failed, and HealthyAt the time by which it had passed for all.
	Unhealthy error
	HealthyAt time.Time
}

type observation struct {
	Observe
	generation uint64
	before     map[fault]bool
}

// fault is an error of a step or, with an id, of one of its children.
type fault struct{ resource, id, text string }

func (s *State) observed(o *observation) (groups []*group) {
	for _, key := range o.Groups {
		if g := s.groups[key]; g != nil {
			groups = append(groups, g)
		}
	}
	return groups
}

func (st *step) faults() (all []fault) {
	add := func(id string, err error) {
		if err != nil {
			all = append(all, fault{st.plan.Resources[0].Name, id, withoutCommand(err)})
		}
	}
	if add("", cmp.Or(st.err, st.blockErr)); st.owed > 0 {
		add("", st.group.reload.err)
	}
	for _, name := range slices.Sorted(maps.Keys(st.refused)) {
		add(name, st.refused[name])
	}
	for _, t := range st.sortedTroubled() {
		add(t.id, t.err)
	}
	return all
}

func (e Observe) happen(s *State) {
	if delete(s.observations, e.Name); len(e.Groups) == 0 {
		return
	}
	o := &observation{Observe: e, generation: s.generation, before: map[fault]bool{}}
	for _, g := range s.observed(o) {
		g.changed = false
		for _, st := range g.steps {
			for _, f := range st.faults() {
				o.before[f] = true
			}
		}
	}
	s.observations[e.Name] = o
}

func (e Bake) happen(s *State) {
	if o := s.observations[e.Name]; o != nil {
		for _, g := range s.observed(o) {
			if g.baking = e.On; e.On {
				g.health.probeAt = earliest(g.health.probeAt, s.now.Add(bakeGap))
				s.touch(g)
			}
		}
	}
}

// Observation returns what has come of the last Observe of that name.
func (s *State) Observation(name string, now time.Time) Observation {
	o := s.observations[name]
	if o == nil {
		return Observation{}
	}
	result := Observation{Tag: o.Tag, Settled: true, HealthyAt: now}
	for _, g := range s.observed(o) {
		result.Changed = result.Changed || g.changed
		result.Settled = result.Settled && len(g.trials) == 0 && (len(g.pending) == 0 || g.reload.err != nil)
		if g.health.err != nil {
			result.Unhealthy = errors.New(withoutCommand(g.health.err))
		}
		if g.policy.HealthCmd != "" && g.health.passedAt.Before(result.HealthyAt) {
			result.HealthyAt = g.health.passedAt
		}
		for _, st := range g.steps {
			if st.plan.IsEnvironment() { // whose keys are never staged
				continue
			}
			result.Paused = result.Paused || st.pause != nil
			result.Settled = result.Settled && st.loaded && st.restore == nil && !st.unfinished(o.generation, false)
			for _, f := range st.faults() {
				if err := fmt.Errorf("%s: %s", f.resource, f.text); !o.before[f] {
					result.Err = cmp.Or(result.Err, err)
				} else if f.id == "" {
					result.Ailing = cmp.Or(result.Ailing, err)
				}
			}
		}
	}
	return result
}
