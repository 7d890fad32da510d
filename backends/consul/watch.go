package consul

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/internal/connect"
	"github.com/confd/confd/memkv"
)

// A busy store is asked no faster than this.
const (
	leastGap  = 20 * time.Millisecond
	gapPerMiB = 250 * time.Millisecond
)

const (
	// longWait bounds a blocking query on keys, which has probes beside it. Consul adds up to
	// a sixteenth, and most proxies cut a request after 60 s.
	longWait = 50 * time.Second
	// busyAfter is how often in a row other keys may wake an area before it is divided.
	busyAfter = 4
)

// news is the outline with which an area's blocking query has ended.
type news struct {
	*area
	now outline
}

func (b *backend) Watch(ctx context.Context, prefixes []string, sink backends.Sink) error {
	return b.WatchWithout(ctx, prefixes, nil, sink)
}

func (b *backend) WatchWithout(ctx context.Context, prefixes, folders []string, sink backends.Sink) error {
	s, err := b.connect(ctx, append(slices.Clip(prefixes), "/")[0])
	if err != nil {
		return err
	}
	defer s.close()
	s.transport.DisableCompression = false // Most of its replies are too small for that to take time.
	for {
		state, t, err := s.load(ctx, prefixes, folders)
		if err == nil {
			sink.Replace(state)
			err = s.followTree(ctx, t, &publisher{sink: sink, revision: state.History.Revision})
		}
		if !errors.Is(err, errReload) {
			return s.blame(err)
		}
	}
}

func (s *session) followTree(ctx context.Context, t *tree, p *publisher) error {
	followers, ctx := errgroup.WithContext(ctx)
	if len(t.prefixes) > 0 {
		woken, witness := make(chan news), t.prefixes[0]
		for i, a := range t.areas {
			index := a.index
			followers.Go(func() error { return s.await(ctx, a, index, i < maxBlocking, woken) })
		}
		followers.Go(func() error { return s.follow(ctx, t, woken, p) })
		followers.Go(func() error { return s.followRevision(ctx, witness, p) })
		followers.Go(func() error { return s.awaitRestore(ctx, witness) })
	}
	<-ctx.Done()
	_ = followers.Wait() // The first error is the cause.
	return context.Cause(ctx)
}

// await passes on a's outline whenever it may have changed, by blocking queries or else by polling.
func (s *session) await(ctx context.Context, a *area, index uint64, block bool, woken chan<- news) error {
	// Any write at all can wake a query on a prefix that never had keys.
	gap := func() time.Duration { return min(leastGap<<min(a.vain.Load(), 8), s.pollEvery) }
	return s.repeat(ctx, index, block, gap, func(index uint64) (uint64, error) {
		now, err := s.outline(ctx, a.span(), query{index: index, wait: longWait})
		if err != nil && !isDenied(err) { // After a denial, follow asks again with the present token.
			return 0, err
		}
		select {
		case woken <- news{a, now}:
		case <-ctx.Done():
		}
		return now.index, ctx.Err()
	})
}

// follow applies t's changes until it fails. It also probes the areas, since a blocking query
// can sleep through a restore, the delete of a folder above it and the loss of a right.
func (s *session) follow(ctx context.Context, t *tree, woken <-chan news, p *publisher) error {
	probeGap := func() time.Duration { return s.wait - rand.N(s.wait/4) }
	probe := time.NewTimer(probeGap())
	defer probe.Stop()
	for {
		var n news
		select {
		case n = <-woken:
			if n.now.index == n.index && !n.now.differs(n.outline) {
				continue
			}
		case <-probe.C:
			probe.Reset(probeGap())
		case <-ctx.Done():
			return ctx.Err()
		}
		began := time.Now()
		changes, err := s.update(ctx, t, n)
		if isDenied(err) {
			return connect.Refusal("permission denied for keys that were readable before; check the policies of -auth-token")
		}
		revision := t.index()
		if err == nil && slices.ContainsFunc(changes, func(c memkv.Change) bool { return c.Deleted }) {
			revision, err = s.advance(ctx, t.prefixes[0], p)
		}
		if err != nil {
			return err
		}
		if p.apply(revision, changes); n.area != nil && s.isBusy(t, n.area, changes) {
			return errReload
		}
		select {
		case <-time.After(gapPerMiB*time.Duration(t.cost.Load())/(1<<20) - time.Since(began)):
		case <-ctx.Done():
		}
	}
}

// isBusy notes whether a has woken in vain. It reports, once, that other keys keep waking one that could be divided.
func (s *session) isBusy(t *tree, a *area, changes []memkv.Change) bool {
	if slices.ContainsFunc(changes, func(c memkv.Change) bool { return strings.HasPrefix(c.Key, a.root) }) {
		a.vain.Store(0)
		return false
	}
	if a.vain.Add(1) < busyAfter || len(a.top) == 0 || slices.Contains(t.prefixes, a.root) {
		return false
	}
	_, known := s.busy.LoadOrStore(a.root, true)
	return !known
}

// update brings t up to date, starting from n if that shows a write, and returns the changes.
func (s *session) update(ctx context.Context, t *tree, n news) ([]memkv.Change, error) {
	token, err := s.readToken()
	if err != nil {
		return nil, err
	}
	t.cost.Store(0)
	t.filtered.Store(false)
	var now []outline
	if n.area != nil && n.now.index > n.index {
		for _, a := range t.areas {
			now = append(now, a.outline)
		}
		now[slices.Index(t.areas, n.area)] = n.now
	} else if now, err = s.outlineAreas(ctx, t, token); err != nil {
		return nil, err
	}
	last := t.keys
	if err := s.settle(ctx, t, token, now); err != nil {
		return nil, err
	}
	changes := last.Diff(t.keys)
	// A revoked policy looks like a delete.
	shrunk := slices.DeleteFunc(slices.Clone(t.prefixes), func(prefix string) bool {
		return !slices.ContainsFunc(changes, func(c memkv.Change) bool { return c.Deleted && strings.HasPrefix(c.Key, prefix) })
	})
	failed, err := s.unreadable(ctx, token, shrunk, t.filtered.Load())
	if err != nil {
		return nil, err
	}
	for _, prefix := range shrunk {
		if failed[prefix] != nil {
			return nil, failed[prefix]
		}
	}
	return changes, nil
}
