package consul

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/internal/connect"
	"github.com/confd/confd/memkv"
)

// Each reply is the whole tree, so a busy store is asked no faster than this.
const (
	leastGap  = 20 * time.Millisecond
	gapPerMiB = 250 * time.Millisecond
)

// longWait bounds a blocking query on keys, which has probes beside it. Consul adds up to
// a sixteenth, and most proxies cut a request after 60 s.
const longWait = 50 * time.Second

func (b *backend) Watch(ctx context.Context, prefixes []string, sink backends.Sink) error {
	return b.WatchWithout(ctx, prefixes, nil, sink)
}

func (b *backend) WatchWithout(ctx context.Context, prefixes, folders []string, sink backends.Sink) error {
	s, err := b.connect(ctx, append(slices.Clip(prefixes), "/")[0])
	if err != nil {
		return err
	}
	defer s.close()
	s.omitted = folders
	for {
		state, groups, err := s.load(ctx, prefixes)
		if err == nil {
			sink.Replace(state)
			err = s.followGroups(ctx, groups, &publisher{sink: sink, revision: state.History.Revision})
		}
		if !errors.Is(err, errReload) {
			return s.blame(err)
		}
	}
}

func (s *session) followGroups(ctx context.Context, groups []*group, p *publisher) error {
	groups = slices.DeleteFunc(groups, func(g *group) bool { return len(g.prefixes) == 0 })
	followers, ctx := errgroup.WithContext(ctx)
	blocking := 0
	for _, g := range groups {
		blocking += max(1, len(g.parts))
		block := blocking <= maxBlocking
		var moved chan struct{}
		if block && g.parts != nil {
			moved = make(chan struct{}, 1)
			for _, part := range g.parts {
				followers.Go(func() error { return s.awaitMoves(ctx, part, moved) })
			}
		}
		followers.Go(func() error { return s.follow(ctx, g, block, moved, p) })
	}
	if len(groups) > 0 {
		followers.Go(func() error { return s.followRevision(ctx, groups[0].prefixes[0], p) })
	}
	<-ctx.Done()
	_ = followers.Wait() // The first error is the cause.
	return context.Cause(ctx)
}

// follow applies g's changes until it fails, by blocking queries or else by polling.
// If g is in parts, others make those queries and signal moved.
func (s *session) follow(ctx context.Context, g *group, block bool, moved <-chan struct{}, p *publisher) error {
	gap := func() time.Duration { return leastGap + gapPerMiB*time.Duration(g.size)/(1<<20) }
	return s.repeat(ctx, g.index, block, gap, func(index uint64) (uint64, error) {
		if moved != nil {
			select {
			case <-moved:
				index = 0
			case <-ctx.Done():
				return 0, ctx.Err()
			}
		}
		last := g.index
		changes, err := s.updateProbed(ctx, g, index)
		if errors.Is(err, errDoubt) {
			return 0, nil
		}
		if errors.Is(err, errOccupied) || g.parts != nil && errors.Is(err, errTooLarge) {
			return 0, errReload
		}
		if err != nil {
			return 0, err
		}
		// A wipe or a restore looks like deletes. Only a whole state can tell the sink which it was.
		revision := g.index
		if len(changes) > 0 && g.index < last {
			return 0, errReload
		}
		if slices.ContainsFunc(changes, func(c memkv.Change) bool { return c.Deleted }) {
			if revision, err = s.advance(ctx, g.prefixes[0], p); err != nil {
				return 0, err
			}
		}
		p.apply(revision, changes)
		return g.index, nil
	})
}

// updateProbed is update, which a probe ends if it blocks in vain.
func (s *session) updateProbed(ctx context.Context, g *group, index uint64) ([]memkv.Change, error) {
	if index == 0 {
		return s.update(ctx, g, 0)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	var probing sync.WaitGroup
	top := g.top
	probing.Go(func() { cancel(s.probe(ctx, g.root, index, top)) })
	defer probing.Wait()
	defer cancel(nil)
	return s.update(ctx, g, index)
}

// update reads g again. It compares every reply, because keys can go while the index stays.
func (s *session) update(ctx context.Context, g *group, index uint64) ([]memkv.Change, error) {
	token, err := s.readToken()
	if err != nil {
		return nil, err
	}
	next, err := s.list(ctx, g, token, index)
	if isDenied(err) {
		return nil, connect.Refusal("permission denied for keys that were readable before; check the policies of -auth-token")
	}
	if err != nil {
		return nil, err
	}
	changes := g.keys.Diff(next.keys)
	// A revoked policy looks like a delete.
	shrunk := slices.DeleteFunc(slices.Clone(g.prefixes), func(prefix string) bool {
		return !slices.ContainsFunc(changes, func(c memkv.Change) bool { return c.Deleted && strings.HasPrefix(c.Key, prefix) })
	})
	failed, err := s.unreadable(ctx, token, shrunk, next.filtered)
	if err != nil {
		return nil, err
	}
	for _, prefix := range shrunk {
		if failed[prefix] != nil {
			return nil, failed[prefix]
		}
	}
	g.listing = next
	return changes, nil
}
