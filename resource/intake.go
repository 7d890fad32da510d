package resource

import (
	"slices"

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
	slots        []slot // by scope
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
	keys.Input = render.Input{Setup: w.setup, Readings: slices.Clone(w.readings)}
	return keys
}

// receive makes r the reading of the i-th resource of w.
func (e *engine) receive(w *worker, i int, r backends.Reading) {
	s := w.step.Resources[i]
	if w.readings[i] = e.input.Receive(s, r); r.Loaded && input.Held(w.readings[i]) == nil {
		e.files.Foresee(s, r.Keys)
	}
}

// subscribe follows the resources of the last load.
func (e *engine) subscribe(in *intake) {
	resources := e.loaded.plan.Resources()
	in.slots = nil
	var scopes []backends.Scope
	for _, w := range e.loaded.workers {
		for i, s := range w.step.Resources {
			in.slots, scopes = append(in.slots, slot{w, i}), append(scopes, s.Scope)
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
func (e *engine) take(in *intake, all bool) (events []schedule.Event) {
	news := map[*worker]schedule.Keys{}
	for n, reading := range in.subscription.Take() {
		w, i := in.slots[n].worker, in.slots[n].index
		last := w.readings[i]
		reading, cached := e.input.Cache.StandIn(w.step.Resources[i], reading)
		if last.Loaded && (!reading.Loaded || cached && slices.EqualFunc(last.Layers, reading.Layers, sameLayer)) {
			continue // only another failure of the store that the cache stands in for
		}
		e.receive(w, i, reading)
		change := news[w]
		switch {
		case last.Version == 0: // its files may have been left as they were, being newer than the cache
			change.Repair = true
		case last.Version != reading.Version:
			change.Changed, change.Since = true, reading.Since
		case e.input.Cache.On(), (input.Held(last) == nil) != (input.Held(w.readings[i]) == nil):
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
		for _, w := range e.loaded.workers {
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
