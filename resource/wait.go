package resource

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/resource/internal/input"
	"github.com/confd/confd/resource/internal/schedule"
	"github.com/confd/confd/resource/internal/spec"
	"github.com/confd/confd/resource/status"
)

const (
	// While it is waited for, the store is read again after firstWaitPoll, doubling to waitPoll.
	firstWaitPoll, waitPoll = 100 * time.Millisecond, time.Second
	// waitReminder spaces the log lines of a wait that goes on.
	waitReminder = 10 * time.Second
	// mostAwaited is how many missing keys one log line names.
	mostAwaited = 5
)

// read gives the workers their readings, all from one moment of the store.
func (p *pass) read(ctx context.Context, workers []*worker) error {
	var scopes []backends.Scope
	for _, w := range workers {
		for _, s := range w.step.Resources {
			scope := s.Scope
			if rest := slices.DeleteFunc(slices.Clone(scope.Sources), p.spared); len(rest) > 0 {
				scope.Sources = rest
			}
			scopes = append(scopes, scope)
		}
	}
	readings, err := p.feed.Read(ctx, scopes)
	for _, w := range workers {
		for i, last := range w.sourced {
			// A source that was not asked again is still missing, which for_each must know.
			missing := slices.DeleteFunc(slices.Clone(last.Layers), func(l backends.Layer) bool { return !p.spared(l.Source) })
			readings[0].Layers = slices.Concat(readings[0].Layers, missing)
			w.sourced[i], readings = p.input.Receive(w.step.Resources[i], readings[0]), readings[1:]
		}
	}
	p.stage(ctx, workers)
	p.withhold()
	return err
}

// stage gives the workers their readings as the rollouts let them see those. A single run only reads their records, and only at first.
func (p *pass) stage(ctx context.Context, workers []*worker) {
	readings := map[*spec.Resource]backends.Reading{}
	for _, w := range workers {
		for i, s := range w.step.Resources {
			readings[s] = w.sourced[i]
		}
	}
	for _, st := range p.rollouts {
		own := maps.Clone(readings)
		maps.DeleteFunc(own, func(s *spec.Resource, _ backends.Reading) bool { return !slices.Contains(st.resources, s) })
		if st.Put(own); !p.begun {
			hostID := ""
			if p.opts.Program != nil { // of a daemon
				hostID, _ = p.opts.hostID() // which reports a bad one
			}
			if note := st.settle(ctx, p.feed, p.kept.folder, hostID); note != "" && !slices.Contains(p.notes, note) {
				p.notes = append(p.notes, note)
				p.commands().Log.Warn(note, "rollout", st.Name)
			}
		}
		if p.opts.Overlay != nil {
			continue // a write rolls out together with the keys that are held back
		}
		for s := range own {
			readings[s] = st.Reading(s)
		}
	}
	for _, w := range workers {
		for i, s := range w.step.Resources {
			if p.opts.Noop {
				readings[s] = p.opts.Overlay.Apply(ctx, p.feed, s.Scope, readings[s])
			}
			p.give(w, i, readings[s])
		}
	}
}

// spared reports whether the pass has begun without src. To ask it again would cost a timeout after each reload.
func (p *pass) spared(src backends.Source) bool {
	return src.Optional && p.begun && slices.ContainsFunc(p.feed.Health(), func(h backends.Health) bool {
		return h.Source.ID == src.ID && !h.Read && h.Err != nil
	})
}

// firstRead is read, tried until the store has all that the resources require or Wait is over.
// The cache then stands in for what cannot be read. For a program that is to be supervised
// it does so at once, since that will catch up with the store.
func (p *pass) firstRead(ctx context.Context) error {
	var said string
	var saidAt time.Time
	for poll := firstWaitPoll; ; poll = min(2*poll, waitPoll) {
		err := p.read(ctx, p.workers)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		over := !p.waiting()
		if over || p.opts.Program != nil || p.awaited() == "" {
			p.useCache(ctx)
		}
		awaited := p.awaited()
		switch {
		case over && err != nil && !p.cached && p.opts.Wait > 0:
			return fmt.Errorf("gave up after -wait %s: %w", p.opts.Wait.Round(firstWaitPoll), err)
		case over && !p.cached:
			return err
		case over || awaited == "":
			return nil
		case awaited != said || time.Since(saidAt) >= waitReminder:
			said, saidAt = awaited, time.Now()
			p.commands().Log.Info(fmt.Sprintf("Waiting up to %s for %s", time.Until(p.waitUntil()).Round(time.Second), awaited))
		}
		p.cached = false
		select {
		case <-time.After(min(poll, time.Until(p.waitUntil()))):
		case <-ctx.Done():
		}
	}
}

func (p *pass) useCache(ctx context.Context) {
	if p.opts.Preview != nil {
		return // stale keys must not pass for the store's, as in a diff that finds no change
	}
	for _, w := range p.workers {
		for i, r := range w.sourced {
			if r, used := p.input.Cache.StandIn(w.step.Resources[i], r); used {
				w.sourced[i], p.cached = p.input.Receive(w.step.Resources[i], r), true
			}
		}
	}
	if p.cached {
		p.stage(ctx, p.workers)
	}
}

// awaited says what the resources lack, and has the status say so for each. It returns "" if they lack nothing.
func (p *pass) awaited() string {
	var store error
	var keys []string
	var events []schedule.Event
	for _, w := range p.workers {
		lack := schedule.Keys{Renderer: w}
		for i, s := range w.step.Resources {
			if r := w.readings[i]; !r.Loaded || input.Held(r) != nil {
				store, lack.Err = r.Err, r.Err
			} else if pattern := s.Lacks(r.Keys); pattern != "" {
				keys, lack.Err = append(keys, fmt.Sprintf("%s of %s", pattern, s.Name)), status.During(status.Render, s.CheckRequired(r.Keys))
			}
		}
		events = append(events, lack)
	}
	p.dispatch(events...)
	switch {
	case store != nil:
		return "the store: " + store.Error()
	case len(keys) == 0:
		return ""
	case len(keys) > mostAwaited:
		keys = append(slices.Clip(keys[:mostAwaited]), fmt.Sprintf("and %d more", len(keys)-mostAwaited))
	}
	return "the required keys " + strings.Join(keys, ", ")
}
