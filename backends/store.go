package backends

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/confd/confd/memkv"
)

const (
	// Retries stay close enough together for a store to be found again within
	// 20 seconds of its return, with one failing attempt in between.
	firstRetry   = 100 * time.Millisecond
	longestRetry = 5 * time.Second
	// steadyAfter is how long a watch must work before its failure counts as a new outage.
	steadyAfter = 10 * time.Second
	// longestPartialRetry paces whole reads made only because a prefix has failed.
	longestPartialRetry = 30 * time.Second
)

// store is one backend and the feed's copy of its keys.
type store struct {
	source Source
	resync chan struct{}
	outage outage // belongs to its loop

	opening sync.Mutex
	backend Backend

	// The feed's lock guards the rest.
	name   string
	keys   memkv.Snapshot
	views  map[string]*view
	health Health
	poll   time.Duration
	reads  int // calls of Read that are using it
	// history is the latest that is known, and secrets the keys for which isSecret holds.
	history  History
	secrets  memkv.Snapshot
	isSecret func(name string) bool
	// stop ends its loop and waits for that. It is nil while there is none.
	stop func()
	// awaited says that Synced waits to hear from it.
	awaited bool
}

func (st *store) open(ctx context.Context) (Backend, error) {
	st.opening.Lock()
	defer st.opening.Unlock()
	if st.backend == nil {
		b, err := st.source.Open(ctx)
		if err != nil {
			return nil, err
		}
		st.backend = b
	}
	return st.backend, nil
}

func (st *store) opened() Backend {
	st.opening.Lock()
	defer st.opening.Unlock()
	return st.backend
}

// follow serves st's views until ctx ends.
func (f *Feed) follow(ctx context.Context, st *store, watch bool, interval time.Duration) {
	retry, partial := newBackoff(firstRetry, longestRetry), newBackoff(firstRetry, longestPartialRetry)
	lost := false // a watch of a server, which other daemons have lost too
	for ctx.Err() == nil {
		began := time.Now()
		select {
		case <-st.resync: // this read will do
		default:
		}
		sink := f.begin(st)
		var backend Backend
		var watcher Watcher
		var err error
		if len(sink.prefixes) > 0 {
			backend, err = st.open(ctx)
		}
		if err == nil {
			sink.lay(backend)
			var pace time.Duration
			watcher, pace = f.pace(st, backend, watch, interval)
			err = sink.cycle(ctx, backend, watcher, pace, partial)
		}
		if err == nil || sink.loaded && time.Since(began) > steadyAfter {
			retry, lost = newBackoff(firstRetry, longestRetry), false
		}
		if err != nil && ctx.Err() == nil {
			sink.Fail(err)
			wait := retry.NextBackOff()
			// Short waits would bunch a fleet again, so they stay long until the store is back for good.
			if _, local := backend.(Local); !lost && sink.loaded && watcher != nil && !local {
				retry, lost, wait = newBackoff(longestRetry, longestRetry), true, Stagger()
			}
			select {
			case <-time.After(wait):
			case <-st.resync:
			case <-ctx.Done():
			}
		}
	}
}

// pace returns what to watch, if anything, and the time between whole reads.
func (f *Feed) pace(st *store, backend Backend, watch bool, interval time.Duration) (Watcher, time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	watcher, can := backend.(Watcher)
	known := st.health.Polled
	if st.health.Polled = backend != nil && (!watch || !can); !watch {
		return nil, interval
	}
	if st.health.Polled && st.poll > 0 {
		if interval = st.poll; !known {
			f.log.Info(fmt.Sprintf("The %s backend cannot watch, so it is polled every %s; -interval changes that", st.name, interval))
		}
	}
	return watcher, interval
}

// newBackoff returns doubling waits, each varied by half so that a fleet does not stampede.
func newBackoff(first, longest time.Duration) backoff.BackOff {
	return &backoff.ExponentialBackOff{
		InitialInterval: first, MaxInterval: longest, Multiplier: 2, RandomizationFactor: 0.5,
	}
}
