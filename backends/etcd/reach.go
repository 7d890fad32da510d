package etcd

import (
	"context"
	"slices"
	"time"

	"github.com/confd/confd/backends/internal/connect"
)

// reach begins a reading on the first member to answer.
func (b *backend) reach(ctx context.Context, prefixes, folders []string) (*reading, error) {
	window := b.window
	if b.failing.Load() { // The feed paces the retries. A fleet that kept dialling would come back all at once.
		window = 0
	}
	_, r, err := reachBy(ctx, b, window, func(ctx context.Context, s *session) (*reading, error) {
		r := newReading(s, prefixes, folders)
		return r, r.step(ctx)
	})
	if ctx.Err() == nil {
		b.failing.Store(err != nil)
	}
	return r, err
}

// reachBy returns a session with the first member to answer ask, and that answer. A call's first request
// is the test, so a healthy member costs no extra round trip. It may be made many times, so it must not write.
func reachBy[T any](ctx context.Context, b *backend, window time.Duration, ask func(context.Context, *session) (T, error)) (_ *session, none T, _ error) {
	type reached struct {
		*session
		answer T
	}
	begin := func(ctx context.Context, s *session) (reached, error) {
		answer, err := ask(ctx, s)
		if err != nil {
			defer s.close()
			return reached{}, s.explain(err)
		}
		return reached{s, answer}, nil
	}
	closes := time.Now().Add(window)
	if s := b.idle.Swap(nil); s != nil {
		// If it has died meanwhile, a new connection will tell why.
		attempt, cancel := context.WithTimeout(ctx, b.reuse)
		defer cancel()
		if r, err := begin(attempt, s); err == nil {
			return s, r.answer, nil
		}
	}
	for ctx.Err() == nil {
		r, err := connect.First(ctx, slices.Concat(b.nodes[b.first:], b.nodes[:b.first]), func(ctx context.Context, n connect.Node) (r reached, err error) {
			s, err := b.connect(ctx, n)
			if err == nil {
				r, err = begin(ctx, s)
			}
			if err != nil {
				return r, n.Blame(err)
			}
			return r, nil
		}, reached.close)
		if err == nil || ctx.Err() == nil && (isLasting(err) || time.Until(closes) < b.redial) {
			return r.session, r.answer, err
		}
		// A member that starts beside confd may be up in a moment.
		select {
		case <-time.After(b.redial):
		case <-ctx.Done():
		}
	}
	return nil, none, ctx.Err()
}
