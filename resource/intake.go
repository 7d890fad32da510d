package resource

import (
	"slices"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/status"
)

// take brings in the readings that have changed, all of one moment.
func (g *group) take(paced bool) {
	for i, reading := range g.sub.Take() {
		s := g.slots[i]
		last := *s.reading
		reading, cached := g.env.cache.standIn(s.spec, reading)
		if last.Loaded && (!reading.Loaded || cached && slices.EqualFunc(last.Layers, reading.Layers, sameLayer)) {
			continue // only another failure of the store that the cache stands in for
		}
		if *s.reading = reading; s.unit != nil {
			*s.reading = g.env.receive(s.spec, reading)
			g.react(s.unit, last, *s.reading, paced)
		}
	}
}

func sameLayer(a, b backends.Layer) bool { return a.Keys == b.Keys && a.Loaded == b.Loaded }

// react gives u the work that a new reading calls for.
func (g *group) react(u *unit, last, next backends.Reading, paced bool) {
	switch {
	case next.Partial && !next.Loaded:
		u.note(during(status.Read, next.Err))
		// Its dependents' first pass must not wait for a right that may never come.
		u.err = next.Err
		g.publish()
		return
	case !next.Loaded:
		u.await(during(status.Read, next.Err), time.Time{})
		return
	case last.Version == 0:
		// It may have rendered these very keys, from the cache or in an earlier group.
		u.ask(needRepair)
	case last.Version == next.Version: // only a hidden layer has changed
		if g.env.cache != nil && u.err == nil || (heldBy(last) == nil) != (heldBy(next) == nil) {
			u.ask(needRepair)
		}
		return
	default:
		u.ask(needRender)
		if u.since.IsZero() {
			u.since = next.Since
		}
		g.debt.remind()
		if paced {
			g.pacer.changed(time.Now())
		}
	}
	// What was rolled back beside it must not keep its new keys from being tried.
	for _, dep := range u.deps {
		if u.held == heldByReload && dep.held == heldByReload {
			dep.ask(needRetrial)
		}
	}
	if !u.settled && u.loaded() {
		u.err = nil // that of the read
	}
	// It may go now, or wait for its dependencies anew.
	u.blocked = false
}

func (g *group) askAll(r request) {
	g.sources = r.sources
	for _, u := range g.units {
		if u.ask(r.need); u.fan != nil {
			for _, child := range u.fan.children {
				child.ask(r.need)
			}
		}
	}
	for u := range withChildren(g.units...) {
		if r.retrial && (u.err != nil || u.edit.err != nil) {
			u.ask(needRetrial)
		}
	}
	if r.retrial {
		g.debt.remind()
	}
}
