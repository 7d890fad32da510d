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
	follow := s.followNamed
	if slices.Contains(prefixes, "/") {
		follow = s.followAll
	}
	for {
		if err := follow(ctx, prefixes, sink); !errors.Is(err, errReload) {
			return s.blame(err)
		}
	}
}

// followNamed gives sink the services that the prefixes name, and then their changes, until a query fails or all must be read again.
func (s *session) followNamed(ctx context.Context, prefixes []string, sink backends.Sink) error {
	v, err := s.survey(ctx, prefixes, survey{})
	if err != nil {
		return err
	}
	sink.Replace(s.stateOf(v, prefixes))
	p := &publisher{sink: sink, revision: v.index}
	followers, ctx := errgroup.WithContext(ctx)
	for i, name := range v.needed(prefixes...) {
		followers.Go(func() error { return s.followRoster(ctx, name, v.rosters[name], i < maxBlocking, p) })
	}
	<-ctx.Done()
	_ = followers.Wait() // The first error is the cause.
	return context.Cause(ctx)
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
		if next.needsSurvey(last) || len(changes) > 0 && next.index < last.index {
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
