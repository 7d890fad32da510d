// Package schedule decides what is rendered, swapped and reloaded, and when. It has no goroutine,
// touches no file and reads no clock: events go in, and actions come out.
package schedule

import (
	"container/heap"
	"time"

	"github.com/confd/confd/resource/status"
)

const (
	// Patience is how long a round waits for another group, or for a member that is silent.
	Patience = 3 * time.Second
	// Stuck is the age from which unfinished work shows in the status.
	Stuck = 10 * time.Second
	// PollTurn is how long a polling pass waits for one group before it starts the next.
	PollTurn = time.Second
)

// State is all that is known of the targets and groups. The zero value has no plan.
type State struct {
	now  time.Time
	mode Mode
	// running holds from Start to Stop.
	running, lenient bool
	waitUntil        time.Time
	// generation rises with each Step, and wave with each set of renders.
	generation, wave uint64

	steps  map[Renderer]*step
	order  []*step
	groups map[string]*group
	// pending has the dests whose reload is owed.
	pending map[string]*pending
	// verifying has, for each verify_cmd, the group whose turn it is, and then those that wait.
	verifying    map[string][]*group
	observations map[string]*observation
	// polled has the groups that wait for their turn, which the first has until pollAt.
	polled []*group
	pollAt time.Time

	accounts       map[string]*account // by resource; nil before the first plan
	problems       []string
	ready, started bool
	reloads        status.Histogram

	// unanswered counts the actions that an event has yet to answer.
	unanswered int
	deadlines  deadlines
	dirty      []*group
	actions    []Action
}

// Step takes events that belong to one moment, and returns what is to be done.
func (s *State) Step(now time.Time, events ...Event) []Action {
	if s.steps == nil {
		s.steps, s.groups = map[Renderer]*step{}, map[string]*group{}
		s.pending, s.verifying = map[string]*pending{}, map[string][]*group{}
		s.observations = map[string]*observation{}
	}
	s.now = now
	s.generation++
	for _, e := range events {
		e.happen(s)
	}
	for len(s.deadlines) > 0 && !s.deadlines[0].deadline.After(now) {
		s.touch(heap.Pop(&s.deadlines).(*group))
	}
	for s.passPollTurn(); len(s.dirty) > 0; s.passPollTurn() {
		g := s.dirty[0]
		s.dirty, g.dirty = s.dirty[1:], false
		s.deadlines.set(g, s.advance(g))
	}
	actions := s.actions
	s.actions = nil
	return actions
}

// Wake returns when a Timer is next needed, or zero.
func (s *State) Wake() (at time.Time) {
	if len(s.deadlines) > 0 {
		at = s.deadlines[0].deadline
	}
	if len(s.polled) > 0 {
		at = earliest(at, s.pollAt)
	}
	return at
}

// Idle reports whether nothing will happen until an event that is no answer.
func (s *State) Idle() bool { return s.unanswered == 0 && s.Wake().IsZero() }

func (s *State) do(a Action) { s.actions = append(s.actions, a) }

// touch has g looked at before Step returns.
func (s *State) touch(g *group) {
	if !g.dirty {
		g.dirty, s.dirty = true, append(s.dirty, g)
	}
}

func (e Start) happen(s *State) {
	s.mode, s.running, s.waitUntil, s.lenient = e.Mode, true, e.WaitUntil, e.Lenient
	for _, st := range s.order {
		st.loaded, st.released, st.markers, st.wake, st.run, st.blocked = false, false, true, nil, nil, false
		if e.Mode == Once {
			st.group.starting[st] = struct{}{}
		}
		st.ask(s, work{all: true, force: e.Mode == Once})
		if e.Mode == Once && !e.Remember {
			st.forgive(s, 0)
		} else {
			st.forgive(s, suspected)
		}
	}
	for _, g := range s.groups {
		g.held, g.retrying, g.queued, g.polling, g.reload, g.trials = false, false, false, false, reload{}, nil
	}
	for _, p := range s.pending {
		p.inherited = true
	}
}

func (Stop) happen(s *State) {
	s.running, s.polled = false, nil
	for _, st := range s.order {
		if st.restore != nil && !st.restore.begun {
			st.endRestore(s, errRestoreEnded)
		}
	}
	for _, g := range s.sortedGroups() {
		if r := g.round; r != nil && (g.held || r.unanswered > 0 || s.awaitsOwn(g)) {
			r.aborted = true
		}
		s.touch(g)
	}
}

func (e Tick) happen(s *State) {
	for _, st := range s.order {
		st.ask(s, work{all: true, force: e.Force})
	}
}

func (Retry) happen(s *State) {
	for _, st := range s.order {
		st.interrupt(s)
		st.forgive(s, 0)
		st.ask(s, work{all: true, along: true})
	}
	for _, g := range s.sortedGroups() {
		// To go on without the renders that have been ended would be half of a change.
		if g.interrupt(s); g.round != nil && g.round.unanswered > 0 {
			g.round.aborted = true
		}
		g.trials, g.reload.tries, g.reload.at = nil, 0, time.Time{}
		s.touch(g)
	}
}

func (Timer) happen(*State) {}

func (e Segment) happen(s *State) {
	for _, r := range e.Renderers {
		st := s.steps[r]
		st.released, st.group.held = true, true
		s.touch(st.group)
	}
}

func (e Close) happen(s *State) {
	g := s.groups[e.Group]
	if g.held, g.retrying = e.Verify && g.held, e.Retry; e.Verify && g.round != nil {
		g.round.verifyNow = true
	}
	s.touch(g)
}
