package consul

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/memkv"
)

// servicesGap paces the queries for one service, which every check's new output wakes.
func servicesGap() time.Duration { return 100 * time.Millisecond }

// errResurvey says that services came or went, so that all must be read again.
var errResurvey = errors.New("the set of services has changed")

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
		if !errors.Is(err, errResurvey) {
			return s.blame(err)
		}
	}
}

// followServices applies changes to the services of v, until one of them fails or v is out of date.
func (s *session) followServices(ctx context.Context, v survey, prefixes []string, sink backends.Sink) error {
	apply := oneAtATime(sink)
	followers, ctx := errgroup.WithContext(ctx)
	blocking := maxBlocking
	if slices.Contains(prefixes, "/") {
		blocking--
		followers.Go(func() error { return s.followCatalog(ctx, v.catalog) })
	}
	for i, name := range v.needed(prefixes...) {
		followers.Go(func() error { return s.followRoster(ctx, name, v.rosters[name], i < blocking, apply) })
	}
	<-ctx.Done()
	_ = followers.Wait() // The first error is the cause.
	return context.Cause(ctx)
}

func (s *session) followCatalog(ctx context.Context, last catalog) error {
	return s.repeat(ctx, last.index, true, servicesGap, func(index uint64) (uint64, error) {
		next, err := s.readCatalog(ctx, index)
		if err == nil && (next.filtered != last.filtered || !slices.Equal(next.names, last.names)) {
			err = errResurvey
		}
		return next.index, err
	})
}

func (s *session) followRoster(ctx context.Context, name string, last roster, block bool, apply func([]memkv.Change)) error {
	return s.repeat(ctx, last.index, block, servicesGap, func(index uint64) (uint64, error) {
		next, err := s.readRoster(ctx, name, index)
		if err != nil {
			return 0, err
		}
		if next.doubtful() != last.doubtful() {
			return 0, errResurvey
		}
		if changes := last.keys.Diff(next.keys); len(changes) > 0 {
			apply(changes)
		}
		last = next
		return next.index, nil
	})
}
