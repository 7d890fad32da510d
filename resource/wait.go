package resource

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/status"
)

const (
	// While it is waited for, the store is read again after firstWaitPoll, doubling to waitPoll.
	firstWaitPoll, waitPoll = 100 * time.Millisecond, time.Second
	// waitReminder spaces the log lines of a wait that goes on.
	waitReminder = 10 * time.Second
	// mostAwaited is how many missing keys one log line names.
	mostAwaited = 5
)

// read gives the units their keys, all from one moment of the store.
func (p *pass) read(ctx context.Context, units []*unit) error {
	var scopes []backends.Scope
	for _, u := range units {
		for _, s := range u.specs {
			scope := p.env.scope(s)
			if rest := slices.DeleteFunc(slices.Clone(scope.Sources), p.spared); len(rest) > 0 {
				scope.Sources = rest
			}
			scopes = append(scopes, scope)
		}
		for _, dep := range u.foreign {
			dep.reading.Loaded = true // order stands in for versions
		}
	}
	readings, err := p.feed.Read(ctx, scopes)
	for _, u := range units {
		for i, last := range u.readings {
			// A source that was not asked again is still missing, which for_each must know.
			missing := slices.DeleteFunc(slices.Clone(last.Layers), func(l backends.Layer) bool { return !p.spared(l.Source) })
			u.readings[i], readings = readings[0], readings[1:]
			u.readings[i].Layers = slices.Concat(u.readings[i].Layers, missing)
			u.readings[i] = p.env.receive(u.specs[i], u.readings[i])
		}
	}
	return err
}

// spared reports whether the pass has begun without src. To ask it again would cost a timeout after each reload.
func (p *pass) spared(src backends.Source) bool {
	return src.Optional && p.units != nil && slices.ContainsFunc(p.feed.Health(), func(h backends.Health) bool {
		return h.Source.ID == src.ID && !h.Read && h.Err != nil
	})
}

// firstRead is read, tried until the store has all that the units require or Wait is over.
// The cache then stands in for what cannot be read. For a program that is to be supervised
// it does so at once, since that will catch up with the store.
func (p *pass) firstRead(ctx context.Context, units []*unit) error {
	polls := doubling(firstWaitPoll, waitPoll)
	var said string
	var saidAt time.Time
	for {
		err := p.read(ctx, units)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		over := !p.env.waiting()
		if over || p.env.Program != nil || awaited(units) == "" {
			p.useCache(units)
		}
		awaited := awaited(units)
		switch {
		case over && err != nil && !p.cached && p.env.Wait > 0:
			return fmt.Errorf("gave up after -wait %s: %w", p.env.Wait.Round(firstWaitPoll), err)
		case over && !p.cached:
			return err
		case over || awaited == "":
			return nil
		case awaited != said || time.Since(saidAt) >= waitReminder:
			said, saidAt = awaited, time.Now()
			p.env.Log.Info(fmt.Sprintf("Waiting up to %s for %s", time.Until(p.env.waitUntil).Round(time.Second), awaited))
		}
		p.cached = false
		select {
		case <-time.After(min(polls.NextBackOff(), time.Until(p.env.waitUntil))):
		case <-ctx.Done():
		}
	}
}

func (p *pass) useCache(units []*unit) {
	for _, u := range units {
		for i, r := range u.readings {
			var used bool
			if r, used = p.env.cache.standIn(u.specs[i], r); used {
				u.readings[i], p.cached = p.env.receive(u.specs[i], r), true
			}
		}
	}
}

// awaited says what the units lack, and notes it for each. It returns "" if they lack nothing.
func awaited(units []*unit) string {
	var store error
	var keys []string
	for _, u := range units {
		for i, m := range u.members {
			r := u.readings[i]
			if !r.Loaded || heldBy(r) != nil {
				store = r.Err
				u.await(during(status.Read, r.Err), time.Time{})
			} else if pattern := m.lacks(r.Keys); pattern != "" {
				keys = append(keys, fmt.Sprintf("%s of %s", pattern, m.name))
				u.await(during(status.Render, m.checkRequired(r.Keys)), time.Time{})
			}
		}
	}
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
