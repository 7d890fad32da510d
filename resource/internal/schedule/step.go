package schedule

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/confd/confd/resource/internal/plan"
	"github.com/confd/confd/resource/status"
)

// step is a resource or a bundle, with its targets.
type step struct {
	renderer Renderer
	plan     *plan.Step
	group    *group
	// deps has all that it depends on, and needs the ranks of those in its group.
	deps, dependents []*step
	needs            []int
	// gone says that it has left the plan, and released that its segment has come.
	gone, released bool
	// behind counts the rounds that are still open in groups which it has left.
	behind int

	input  any
	loaded bool
	// readErr is why it has no input. Denied makes that a failure.
	readErr error
	denied  bool

	// wake is the work that waits for a round, and run the work that a round has fixed.
	wake, run *work
	// listing says that listed, the last run to be sent as a List, has not been answered since listedAt.
	listing  bool
	listedAt time.Time
	listed   *work
	// markers has the next List look for reload markers.
	markers bool
	// fed says that a List has given the renderer an input. Until then its targets are those of a restore.
	fed bool

	// failure is of the last List.
	failure
	// blocked says that a failed dependency holds run back, and blockErr which one last did.
	blocked  bool
	blockErr error
	editErr  error
	refused  map[string]error

	targets map[string]*target
	// busy has the targets that are on their way, and troubled those with an error or a rejection.
	busy, troubled map[*target]struct{}
	// owed counts its dests whose reload is pending.
	owed int
	// differing counts the targets that -noop leaves out of sync.
	differing int
	// unconcluded says that it has had work since it was last concluded.
	unconcluded bool

	pause   *status.Pause
	restore *restore
	// served says that it has the files that last worked, or an operator's, in place of new ones.
	served bool
	// inherited has the rejections of an earlier process that no target has taken yet. Remembered says that some are kept.
	inherited  map[string][]rejection
	remembered bool
}

func byRank(a, b *step) int { return a.plan.Rank - b.plan.Rank }

func newStep(r Renderer, g *group) *step {
	return &step{renderer: r, group: g, targets: map[string]*target{}, busy: map[*target]struct{}{}, troubled: map[*target]struct{}{}}
}

func (st *step) interrupt(s *State) {
	if st.listing || len(st.busy) > 0 {
		s.do(Interrupt{Renderer: st.renderer})
	}
}

// rest concludes st if none of its work is on its way.
func (st *step) rest(s *State) {
	s.touch(st.group)
	if st.listing || len(st.busy) > 0 {
		return
	}
	if st.restore != nil && st.gone {
		st.endRestore(s, errRestoreEnded)
	} else if st.restore != nil && st.restore.begun {
		st.endRestore(s, nil)
	}
	if st.gone {
		delete(s.steps, st.renderer)
		return
	}
	if st.wake == nil && st.run == nil {
		delete(st.group.active, st)
	}
	if st.unconcluded {
		st.unconcluded = false
		s.do(Conclude{st.renderer})
		s.conclude(st)
		st.remember(s)
	}
	s.touchDependents(st)
}

func (st *step) sortedTroubled() []*target {
	return slices.SortedFunc(maps.Keys(st.troubled), byID)
}

// note logs a line about st or, if it is not nil, about t.
func (st *step) note(s *State, t *target, level slog.Level, err error, format string, args ...any) {
	n := Note{Level: level, Text: fmt.Sprintf(format, args...), Err: err, Resource: st.plan.Resources[0].Name, Dest: st.plan.Resources[0].Path}
	if t != nil {
		n.Dest = t.files[0].Path
	}
	st.log(s, n)
}

func (st *step) log(s *State, n Note) {
	n.Group, n.Rank = st.group.name, st.plan.Rank
	s.do(n)
}
