package redis

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/memkv"
)

// settleRounds bounds the search for a moment without writes, so that a steady
// stream of them cannot hold changes back.
const settleRounds = 8

// follower keeps a sink in step with the servers.
type follower struct {
	*session
	targets   []target
	sink      backends.Sink
	listeners []*listener
	mirror    *mirror
	// What the sink has yet to get: the whole mirror if reloaded, or else the changes.
	reloaded bool
	changes  []memkv.Change
	// moved says that keys have changed since the last check.
	moved bool
}

// watch subscribes before it reads, so that no change falls between the two.
func (s *session) watch(ctx context.Context, targets []target, sink backends.Sink) error {
	f := &follower{session: s, targets: targets, sink: sink}
	for _, sv := range s.servers {
		l, err := s.listen(ctx, sv, stemsOf(targets))
		if errors.Is(err, errUnheard) {
			return f.pollInstead(ctx, sv)
		}
		if err != nil {
			return err
		}
		f.listeners = append(f.listeners, l)
	}
	wake := make(chan struct{}, 1)
	group, ctx := errgroup.WithContext(ctx)
	for _, l := range f.listeners {
		group.Go(func() error { return l.run(ctx, wake) })
	}
	group.Go(func() error { return f.follow(ctx, wake) })
	return group.Wait()
}

func (f *follower) follow(ctx context.Context, wake chan struct{}) error {
	gap := func() time.Duration { return f.probe*4/5 + rand.N(f.probe*2/5) }
	due := time.Now().Add(gap())
	for {
		if err := f.settle(ctx); err != nil {
			return err
		}
		f.publish()
		// Only a check notes how far the writes have come, which later tells whether a failover has lost any.
		if soon := time.Now().Add(f.probe / 5); f.moved && soon.Before(due) {
			due = soon
		}
		select {
		case <-wake:
		case <-time.After(time.Until(due)):
			if err := f.check(ctx); err != nil {
				return err
			}
			due = time.Now().Add(gap())
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// settle reads what has been reported until nothing changed during a read. The
// mirror is then a state that the server really had, with no half of a transaction.
func (f *follower) settle(ctx context.Context) error {
	for range settleRounds {
		if busy, err := f.absorb(ctx); err != nil || !busy {
			return err
		}
		if err := f.catchUp(ctx); err != nil {
			return err
		}
	}
	return nil
}

// absorb brings the mirror up to the reports so far, and tells whether that took a read.
func (f *follower) absorb(ctx context.Context) (busy bool, err error) {
	if f.mirror == nil {
		return true, f.reload(ctx)
	}
	for _, l := range f.listeners {
		names, flushed := l.take()
		maps.DeleteFunc(names, func(name string, _ bool) bool { return !f.mirror.concerns(name) || f.omitted.match(name) })
		if f.mirror.stale = f.mirror.stale || flushed; f.mirror.stale || len(names) == 0 {
			continue
		}
		changes, err := f.refresh(ctx, f.mirror, l.server, slices.Sorted(maps.Keys(names)))
		if err != nil {
			return false, err
		}
		f.changes, f.moved, busy = append(f.changes, changes...), true, true
		// Tracking reports a flush, but notifications do not, and a key read just after one looks deleted.
		if l.keyspace != "" && slices.ContainsFunc(changes, func(c memkv.Change) bool { return c.Deleted }) {
			if err := f.check(ctx); err != nil {
				return false, err
			}
		}
	}
	if f.mirror.stale {
		return true, f.reload(ctx)
	}
	return busy, nil
}

func (f *follower) reload(ctx context.Context) error {
	m, err := f.load(ctx, f.targets)
	if err != nil {
		return err
	}
	// The feed retries only the prefixes that fail in a watch's first state.
	for _, t := range f.targets {
		if err := m.failed[t.prefix]; err != nil && f.mirror != nil && f.mirror.failed[t.prefix] == nil {
			return fmt.Errorf("cannot read %s: %w", t.prefix, err)
		}
	}
	f.mirror, f.reloaded = m, true
	return nil
}

func (f *follower) publish() {
	if f.reloaded {
		f.sink.Replace(f.mirror.state())
	} else if len(f.changes) > 0 {
		f.sink.Apply(f.changes)
	}
	f.reloaded, f.changes = false, nil
}

func (f *follower) catchUp(ctx context.Context) error {
	for _, l := range f.listeners {
		if err := l.catchUp(ctx); err != nil {
			return err
		}
	}
	return nil
}

// check looks for the ways in which a subscription goes silent.
func (f *follower) check(ctx context.Context) error {
	stale, err := f.verify(ctx)
	if err != nil {
		return err
	}
	if f.mirror.stale = f.mirror.stale || stale; !stale {
		f.lineage.note(f.servers, f.moved)
		f.moved = false
	}
	for _, l := range f.listeners {
		if l.keyspace != "" {
			if err := l.server.checkNotifications(ctx); err != nil {
				return err
			}
		}
	}
	return f.catchUp(ctx)
}

// pollInstead follows servers of which one, deaf, cannot report changes.
func (f *follower) pollInstead(ctx context.Context, deaf *server) error {
	for _, l := range f.listeners {
		l.close()
	}
	f.warned.Do(func() {
		f.log.Warn(fmt.Sprintf("Redis at %s cannot report changes, so confd reads it every %s; on Redis 6 or later, "+
			"grant the user +client|id +client|tracking +subscribe +ping &__redis__:invalidate", deaf.Addr, f.poll))
	})
	for {
		began := time.Now()
		if err := f.reload(ctx); err != nil {
			return err
		}
		f.publish()
		select {
		case <-time.After(max(f.poll, 4*time.Since(began))): // a large database is not scanned without rest
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
