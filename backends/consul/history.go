package consul

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/hashicorp/consul/api"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/keypath"
	"github.com/confd/confd/memkv"
)

var (
	// errReload says that a watch must read everything again, and give its sink a whole state.
	errReload  = errors.New("the state is out of date")
	errRewound = errors.New("its index went back during a read, as after a wipe or a restore")
)

// revision returns the index of the last write to any key. The index of a prefix will not do: it falls
// when tombstones are collected, and can miss a delete. Consul gives this one for a prefix that never
// had keys. It is asked for inside prefix, where the token may list, and of a leader that has
// confirmed its place: a new one answers other reads before it has replayed its log.
func (s *session) revision(ctx context.Context, prefix string) (uint64, error) {
	meta, err := s.call(ctx, query{consistent: true}, func(o *api.QueryOptions) (meta *api.QueryMeta, err error) {
		_, meta, err = s.client.KV().Keys(keypath.Folder(prefix)+unusedName, "", o)
		return meta, err
	})
	if err != nil {
		return 0, err
	}
	return meta.LastIndex, nil
}

// firstRevision returns the revision and the first of the prefixes that gives it, or else 0.
func (s *session) firstRevision(ctx context.Context, prefixes []string) (revision uint64, prefix string, err error) {
	for _, prefix := range prefixes {
		if revision, err := s.revision(ctx, prefix); !isDenied(err) {
			return revision, prefix, err
		}
	}
	return 0, "", nil
}

// publisher is a sink for followers that run side by side. It knows the highest revision that it has passed on.
type publisher struct {
	sink backends.Sink

	mu       sync.Mutex
	revision uint64
}

// apply passes on changes, if any, and that the store has come at least to revision.
func (p *publisher) apply(revision uint64, changes []memkv.Change) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(changes) > 0 || revision > p.revision {
		p.revision = max(p.revision, revision)
		backends.ApplyAt(p.sink, p.revision, changes)
	}
}

func (p *publisher) reached() uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.revision
}

// advance returns the revision, or errReload if it is behind what p has passed on.
func (s *session) advance(ctx context.Context, prefix string, p *publisher) (uint64, error) {
	known := p.reached()
	revision, err := s.revision(ctx, prefix)
	if isDenied(err) || err == nil && revision < known {
		return 0, errReload
	}
	return revision, err
}

// followRevision reports how far other keys take the store, so that a wiped one takes longer to catch up.
func (s *session) followRevision(ctx context.Context, prefix string, p *publisher) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(4*s.wait - rand.N(s.wait)):
		}
		revision, err := s.advance(ctx, prefix, p)
		if err != nil {
			return err
		}
		p.apply(revision, nil)
	}
}

// awaitRestore returns errReload after a restore. The indexes cannot show one: the next write lifts an area's
// above its old value, and the restored keys look as if they had never changed. But a restore ends every
// blocking query, and nothing else ends this one before its time.
func (s *session) awaitRestore(ctx context.Context, prefix string) error {
	for {
		asked := time.Now()
		_, err := s.outline(ctx, memkv.Span{Text: keypath.Folder(prefix) + unusedName}, query{index: math.MaxInt64, wait: longWait})
		if err != nil && !isDenied(err) {
			return err
		}
		if time.Since(asked) >= longWait-time.Second { // The server's clock may run faster.
			continue
		}
		pause := s.pollEvery // for a server that never blocks
		if err != nil {
			pause = longWait // A denial is for the other followers to report.
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause - time.Since(asked)):
		}
		if err == nil {
			return errReload
		}
	}
}
