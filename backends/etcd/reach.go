package etcd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// race is the search for a member that answers. Dead and hung ones only delay
// the others by a head start.
type race struct {
	*backend
	prefixes []string
	closes   time.Time // no connection is begun after this
	// failed ends the head start of a contender that has not used it well.
	failed chan struct{}
	won    chan *reading
	end    context.CancelFunc
}

// reach begins a reading on the first member to answer. The reading's first
// request is the test, so a healthy member costs no extra round trip.
func (b *backend) reach(parent context.Context, prefixes []string) (*reading, error) {
	if err := parent.Err(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(parent)
	defer cancel()
	r := &race{
		backend: b, prefixes: prefixes, closes: time.Now().Add(b.window),
		failed: make(chan struct{}, 1), won: make(chan *reading, 1), end: cancel,
	}
	var running sync.WaitGroup
	if s := b.idle.Swap(nil); s != nil {
		// If it has died meanwhile, a new connection will tell why.
		running.Go(func() { r.report(r.try(ctx, s)) })
		r.giveHeadStart(ctx)
	}
	causes, first := make([]error, len(b.nodes)), int(b.preferred.Load())
	for i := 0; i < len(b.nodes) && ctx.Err() == nil; i++ {
		at := (first + i) % len(b.nodes)
		running.Go(func() { causes[at] = r.contend(ctx, b.nodes[at]) })
		if i < len(b.nodes)-1 {
			r.giveHeadStart(ctx)
		}
	}
	running.Wait()

	select {
	case winner := <-r.won:
		b.prefer(winner.node, causes)
		return winner, nil
	default:
	}
	if err := parent.Err(); err != nil {
		return nil, err
	}
	err := b.nodes[0].blame(causes[0])
	for i, n := range b.nodes[1:] {
		err = fmt.Errorf("%w. Also %w", err, n.blame(causes[i+1]))
	}
	return nil, err
}

// prefer makes n the first to be tried next time.
func (b *backend) prefer(n node, causes []error) {
	b.preferred.Store(int64(slices.Index(b.nodes, n)))
	for i, cause := range causes {
		if cause != nil && b.nodes[i] != n {
			b.log.Debug(fmt.Sprintf("Using %s instead of %v", n, b.nodes[i].blame(cause)))
		}
	}
}

func (r *race) giveHeadStart(ctx context.Context) {
	select {
	case <-time.After(min(r.headStart, r.window/time.Duration(len(r.nodes)+1))):
	case <-r.failed:
	case <-ctx.Done():
	}
}

func (r *race) report(err error) {
	if err != nil {
		select {
		case r.failed <- struct{}{}:
		default:
		}
	}
}

// contend tries one node until the race is over, and returns why it last failed.
func (r *race) contend(ctx context.Context, n node) (cause error) {
	for {
		s, err := r.connect(ctx, n)
		if err == nil {
			err = r.try(ctx, s)
		}
		if ctx.Err() != nil {
			return cause
		}
		if cause == nil {
			r.report(err)
		}
		cause = err
		if _, final := errors.AsType[lasting](err); final || time.Until(r.closes) < r.redial {
			return cause
		}
		select {
		case <-time.After(r.redial):
		case <-ctx.Done():
			return cause
		}
	}
}

// try makes the first request, and closes s unless that wins the race.
func (r *race) try(ctx context.Context, s *session) error {
	read := newReading(s, r.prefixes)
	if err := read.step(ctx); err != nil {
		defer s.close()
		return s.explain(err)
	}
	select {
	case r.won <- read:
		r.end()
	default:
		s.close()
	}
	return nil
}
