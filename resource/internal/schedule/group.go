package schedule

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/confd/confd/resource/internal/plan"
)

// group is the steps that share a reload. One that has left the plan lasts while it owes a reload.
type group struct {
	key, name string
	rank      int
	policy    plan.Policy
	circular  bool
	steps     []*step
	// active has the steps with a wake or a run, and staged the changes that wait for a swap.
	active map[*step]struct{}
	staged []*change
	// late is the round of the last change that was staged since they were looked at.
	late  *round
	round *round
	pacer pacer

	pending map[string]*pending
	reload  reload
	health  health
	// changed says that a file has gone in since it was last observed, and baking that its service is probed even while healthy.
	changed, baking bool
	// commands are those that judge its changes.
	commands string
	// starting has the steps whose first pass is not over, and restoring those whose restore has yet to begin.
	starting, restoring map[*step]struct{}
	// heir is where its last steps have gone, as when its reload_cmd was edited.
	heir *group
	// retryAt is when a failure is next due, and appealAt when the rejections by verify_cmd get another try.
	retryAt, appealAt time.Time
	// forgiveAt is the earliest of those of its targets.
	forgiveAt time.Time
	// trials are the parts of refused batches that have yet to go alone; tried says that the last round was one.
	trials [][]*target
	tried  bool
	// released has the refused batches of which a member has changed.
	released map[uint64]bool
	// incomplete says that a round was aborted, so that nothing may go before the wakes that redo it.
	incomplete bool
	// rescan says that a dependency of a waiting run has moved.
	rescan bool
	// behind is the sum of that of its steps.
	behind int

	// In a single run, held keeps its round open, and retrying lets a failed reload be tried again.
	held, retrying bool
	// When polling, it is queued until its turn, in which it is admitted to one round.
	queued, polling, admitted bool
	// queuedIn is the generation in which it was last queued.
	queuedIn uint64
	// turn is the verify_cmd whose turn it has or waits for.
	turn string

	dirty    bool
	deadline time.Time
	slot     int // in the heap of deadlines, from 1
}

func (s *State) sortedGroups() []*group {
	return slices.SortedFunc(maps.Values(s.groups), func(a, b *group) int { return cmp.Or(a.rank-b.rank, cmp.Compare(a.key, b.key)) })
}
