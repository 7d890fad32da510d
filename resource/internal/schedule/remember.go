package schedule

import (
	"errors"
	"maps"
	"slices"

	"github.com/confd/confd/resource/status"
)

// Rejection is what outlives a run of a content that a command has refused.
type Rejection struct {
	Target, Sum string
	Step        status.Step
	Error       string
	Batch       uint64
	Retries     int
	// Edited is as for Rendered. Due says that it is to be tried once more.
	Edited, Due bool
}

var judges = map[status.Step]judge{status.Verify: byVerify, status.Reload: byReload, status.Health: byHealth}

// recall gives a new step the rejections of an earlier run, for its targets to take.
func (st *step) recall(rejections []Rejection) {
	for _, r := range rejections {
		if st.inherited == nil {
			st.inherited, st.remembered = map[string][]rejection{}, true
		}
		st.inherited[r.Target] = append(st.inherited[r.Target], rejection{
			sum: r.Sum, by: judges[r.Step], err: status.During(r.Step, errors.New(r.Error)),
			batch: r.Batch, retries: r.Retries, edited: r.Edited, retry: r.Due, inherited: true,
		})
	}
}

// remember has the rejections of st kept, unless it has none and had none.
func (st *step) remember(s *State) {
	var all []Rejection
	add := func(id string, rejections []rejection) {
		for _, r := range rejections {
			if r.by != suspected {
				all = append(all, Rejection{id, r.sum, status.StepOf(r.err), withoutCommand(r.err), r.batch, r.retries, r.edited, r.retry && r.by == byHealth})
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(st.inherited)) {
		add(id, st.inherited[id])
	}
	for _, t := range st.sortedTroubled() {
		add(t.id, t.rejections)
	}
	if (st.remembered || all != nil) && !st.gone {
		s.do(Remember{st.plan, all})
	}
	st.remembered = all != nil
}
