package consul

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/confd/confd/backends"
)

// servicesGap paces the queries for one service, which every check's new output wakes.
func servicesGap() time.Duration { return 100 * time.Millisecond }

func (b services) Watch(ctx context.Context, prefixes []string, sink backends.Sink) error {
	s, err := b.connect(ctx)
	if err != nil {
		return err
	}
	defer s.close()
	for {
		v, err := s.survey(ctx, prefixes)
		if err == nil {
			sink.Replace(s.stateOf(v, prefixes))
			err = s.followServices(ctx, v, prefixes, sink)
		}
		if !errors.Is(err, errReload) {
			return s.blame(err)
		}
	}
}

// followServices applies changes to the services of v, until one of them fails or v is out of date.
func (s *session) followServices(ctx context.Context, v survey, prefixes []string, sink backends.Sink) error {
	p := &publisher{sink: sink, revision: v.index}
	followers, ctx := errgroup.WithContext(ctx)
	blocking := maxBlocking
	if slices.Contains(prefixes, "/") {
		blocking--
		followers.Go(func() error { return s.followCatalog(ctx, v.catalog, p) })
	}
	for i, name := range v.needed(prefixes...) {
		followers.Go(func() error { return s.followRoster(ctx, name, v.rosters[name], i < blocking, p) })
	}
	<-ctx.Done()
	_ = followers.Wait() // The first error is the cause.
	return context.Cause(ctx)
}

func (s *session) followCatalog(ctx context.Context, last catalog, p *publisher) error {
	return s.repeat(ctx, last.index, true, servicesGap, func(index uint64) (uint64, error) {
		next, err := s.readCatalog(ctx, index)
		if err != nil {
			return 0, err
		}
		if next.index < last.index || next.filtered != last.filtered || !slices.Equal(next.names, last.names) {
			return 0, errReload
		}
		p.apply(next.index, nil)
		last = next
		return next.index, nil
	})
}

func (s *session) followRoster(ctx context.Context, name string, last roster, block bool, p *publisher) error {
	return s.repeat(ctx, last.index, block, servicesGap, func(index uint64) (woken uint64, err error) {
		if index > 0 {
			if woken, err = s.awaitRoster(ctx, name, index); err != nil {
				return 0, err
			}
		}
		next, err := s.readRoster(ctx, name)
		if err != nil {
			return 0, err
		}
		changes := last.keys.Diff(next.keys)
		// Whether the service has left, is hidden or was lost in a restore takes a survey to tell.
		if next.doubtful() != last.doubtful() || next.filtered != last.filtered || len(changes) > 0 && next.index < last.index {
			return 0, errReload
		}
		if !next.doubtful() {
			s.seen.note(name, next.index)
		}
		p.apply(0, changes) // A service's index also counts checks, so it is not the catalog's revision.
		last = next
		return cmp.Or(woken, next.index), nil
	})
}
