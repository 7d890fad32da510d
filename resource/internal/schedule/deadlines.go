package schedule

import (
	"container/heap"
	"time"
)

// earliest takes zero for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// deadlines is a heap of the groups that wait for a time.
type deadlines []*group

func (d deadlines) Len() int           { return len(d) }
func (d deadlines) Less(i, j int) bool { return d[i].deadline.Before(d[j].deadline) }

func (d deadlines) Swap(i, j int) {
	d[i], d[j] = d[j], d[i]
	d[i].slot, d[j].slot = i+1, j+1
}

func (d *deadlines) Push(g any) {
	*d = append(*d, g.(*group))
	g.(*group).slot = len(*d)
}

func (d *deadlines) Pop() any {
	g := (*d)[len(*d)-1]
	*d, g.slot = (*d)[:len(*d)-1], 0
	return g
}

func (d *deadlines) set(g *group, at time.Time) {
	if g.slot > 0 {
		heap.Remove(d, g.slot-1)
	}
	if g.deadline = at; !at.IsZero() {
		heap.Push(d, g)
	}
}
