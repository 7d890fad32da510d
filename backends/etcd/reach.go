package etcd

import (
	"context"
	"slices"
	"time"

	"github.com/confd/confd/backends/internal/connect"
)

// reach begins a reading on the first member to answer. The reading's first
// request is the test, so a healthy member costs no extra round trip.
func (b *backend) reach(ctx context.Context, prefixes []string) (*reading, error) {
	closes := time.Now().Add(b.window)
	if s := b.idle.Swap(nil); s != nil {
		// If it has died meanwhile, a new connection will tell why.
		attempt, cancel := context.WithTimeout(ctx, b.reuse)
		defer cancel()
		if r, err := s.begin(attempt, prefixes); err == nil {
			return r, nil
		}
	}
	for ctx.Err() == nil {
		r, err := connect.First(ctx, slices.Concat(b.nodes[b.first:], b.nodes[:b.first]), func(ctx context.Context, n connect.Node) (r *reading, err error) {
			s, err := b.connect(ctx, n)
			if err == nil {
				r, err = s.begin(ctx, prefixes)
			}
			if err != nil {
				return nil, n.Blame(err)
			}
			return r, nil
		}, (*reading).close)
		if err == nil || ctx.Err() == nil && (isLasting(err) || time.Until(closes) < b.redial) {
			return r, err
		}
		// A member that starts beside confd may be up in a moment.
		select {
		case <-time.After(b.redial):
		case <-ctx.Done():
		}
	}
	return nil, ctx.Err()
}

// begin makes the first request of a reading, and closes s if that fails.
func (s *session) begin(ctx context.Context, prefixes []string) (*reading, error) {
	r := newReading(s, prefixes)
	if err := r.step(ctx); err != nil {
		defer s.close()
		return nil, s.explain(err)
	}
	return r, nil
}
