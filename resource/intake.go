package resource

import (
	"slices"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/resource/internal/input"
	"github.com/confd/confd/resource/internal/render"
	"github.com/confd/confd/resource/internal/schedule"
	"github.com/confd/confd/resource/internal/spec"
)

// intake follows the keys of every resource in one subscription, so that a change in the store is one event.
type intake struct {
	subscription *backends.Subscription
	resources    []*spec.Resource
	slots        map[*spec.Resource]slot
}

// slot is the place of one resource's reading.
type slot struct {
	worker *worker
	index  int
}

// keys returns the event that gives w its setup and readings.
func (w *worker) keys() schedule.Keys {
	keys := schedule.Keys{Renderer: w}
	for _, r := range w.readings {
		if !r.Loaded {
			keys.Err, keys.Denied = r.Err, r.Partial
			return keys
		}
	}
	keys.Input = render.Input{Setup: w.setup, Readings: slices.Clone(w.readings), Generation: w.setup.Certificates.Generation()}
	return keys
}

// give makes r the reading of the i-th resource of w.
func (e *engine) give(w *worker, i int, r backends.Reading) {
	s := w.step.Resources[i]
	e.input.Give(s, r)
	if w.readings[i] = r; r.Loaded && input.Held(r) == nil {
		e.files.Foresee(s, r.Keys)
	}
}

// subscribe follows the resources of the last load.
func (e *engine) subscribe(in *intake) {
	resources := e.loaded.plan.Resources()
	in.slots = map[*spec.Resource]slot{}
	var scopes []backends.Scope
	for _, w := range e.loaded.workers {
		for i, s := range w.step.Resources {
			in.slots[s], scopes = slot{w, i}, append(scopes, s.Scope)
		}
	}
	if last := in.subscription; last == nil || !slices.Equal(resources, in.resources) {
		// In this order, the keys that both need stay loaded.
		if in.subscription, in.resources = e.feed.Subscribe(scopes), resources; last != nil {
			last.Close()
		}
		e.feed.Prune()
	}
}

// take returns events for the readings that have changed, all of one moment. With all, every worker gets one.
func (d *daemon) take(all bool) []schedule.Event {
	fresh := map[*spec.Resource]backends.Reading{}
	for n, reading := range d.intake.subscription.Take() {
		s := d.intake.resources[n]
		at := d.intake.slots[s]
		last := at.worker.sourced[at.index]
		reading, cached := d.input.Cache.StandIn(s, reading)
		if last.Loaded && (!reading.Loaded || cached && slices.EqualFunc(last.Layers, reading.Layers, sameLayer)) {
			continue // only another failure of the store that the cache stands in for
		}
		fresh[s] = d.input.Receive(s, reading)
		at.worker.sourced[at.index] = fresh[s]
	}
	return d.filter(fresh, all)
}

// stage replaces the readings of a rollout's resources in fresh with those that it lets them see.
func (d *daemon) stage(a *agent, fresh map[*spec.Resource]backends.Reading, every, polled bool) []schedule.Event {
	own := map[*spec.Resource]backends.Reading{}
	for _, s := range a.resources {
		if _, changed := fresh[s]; changed || every {
			own[s] = d.intake.slots[s].worker.sourced[d.intake.slots[s].index]
		}
	}
	// Between polls, its member may have seen keys that have been taken back since, so each poll is news to it.
	if a.Put(own) || polled {
		signal(a.keysChanged)
	}
	events := a.takeOffer()
	for _, s := range a.resources {
		if _, changed := own[s]; !changed && events == nil {
			continue
		}
		last, next := d.intake.slots[s].worker.readings[d.intake.slots[s].index], a.Reading(s)
		switch {
		case last.Loaded && !next.Loaded:
			delete(fresh, s)
			continue
		case next.Version == 0:
		case last.Version > 0 && len(last.Keys.Diff(next.Keys)) == 0: // the change is held back
			next.Keys, next.Version = last.Keys, last.Version
		default:
			next.Version, next.Since = last.Version+1, time.Now()
		}
		fresh[s] = next
	}
	a.noteHeld()
	return events
}

// filter gives the workers fresh readings as the rollouts have them. Without any, it looks for the agents' news.
func (d *daemon) filter(fresh map[*spec.Resource]backends.Reading, all bool) (events []schedule.Event) {
	every := all || fresh == nil
	if fresh == nil {
		fresh = map[*spec.Resource]backends.Reading{}
	}
	for _, a := range d.agents {
		events = append(events, d.stage(a, fresh, every, all)...)
	}
	news := map[*worker]schedule.Keys{}
	for s, reading := range fresh {
		w, i := d.intake.slots[s].worker, d.intake.slots[s].index
		last, change := w.readings[i], news[w]
		switch d.give(w, i, reading); {
		case last.Version == 0: // its files may have been left as they were, being newer than the cache
			change.Repair = true
		case last.Version != reading.Version:
			change.Changed, change.Since = true, reading.Since
		case d.input.Cache.On(), (input.Held(last) == nil) != (input.Held(reading) == nil):
			change.Repair = true // only a hidden layer, or the store's history, has changed
		}
		news[w] = change
	}
	add := func(w *worker) {
		keys := w.keys()
		keys.Changed, keys.Repair, keys.Since = news[w].Changed, news[w].Repair, news[w].Since
		events = append(events, keys)
	}
	if all {
		for _, w := range d.loaded.workers {
			add(w)
		}
		return events
	}
	for w := range news {
		add(w)
	}
	return events
}

func sameLayer(a, b backends.Layer) bool { return a.Keys == b.Keys && a.Loaded == b.Loaded }
