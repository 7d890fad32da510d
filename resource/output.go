package resource

import (
	"cmp"
	"slices"

	"github.com/confd/confd/resource/internal/schedule"
)

// output is something to show in the order of the plan.
type output struct {
	rank int
	show func()
}

func (e *engine) log(n schedule.Note) {
	var attrs []any
	for _, attr := range [][2]string{{"resource", n.Resource}, {"dest", n.Dest}, {"group", n.Group}, {"step", string(n.Step)}} {
		if attr[1] != "" {
			attrs = append(attrs, attr[0], attr[1])
		}
	}
	if n.Step != "" {
		attrs = append(attrs, "duration", n.Took.Seconds())
	}
	if commands := e.commands(); commands.Log.Enabled(e.ctx, n.Level) {
		commands.With(attrs...).Report(n.Level, n.Err, n.Text)
	}
}

func (e *engine) show(rank int, show func()) {
	if e.deferred == nil {
		show()
	} else {
		e.deferred = append(e.deferred, output{rank, show})
	}
}

// inOrder runs do, and shows the output that comes meanwhile afterwards, in the plan's order.
func (e *engine) inOrder(do func()) {
	e.mu.Lock()
	e.deferred = []output{}
	e.mu.Unlock()
	do()
	e.mu.Lock()
	defer e.mu.Unlock()
	slices.SortStableFunc(e.deferred, func(a, b output) int { return cmp.Compare(a.rank, b.rank) })
	for _, o := range e.deferred {
		o.show()
	}
	e.deferred = nil
}
