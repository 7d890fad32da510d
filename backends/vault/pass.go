package vault

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/memkv"
)

// pass is one read of all the prefixes, with one token.
type pass struct {
	b      *backend
	conn   *conn
	mounts []mount
	slots  chan struct{}
	// abort ends the pass, because the server cannot be used.
	abort context.CancelCauseFunc
	// asked maps a request to the function that returns its one answer.
	asked sync.Map
	// denied says that something was forbidden, which may mean that the token is dead.
	denied atomic.Bool
	// leased says that a leased secret is in use.
	leased atomic.Bool
	// unpaged holds the mounts that have shown that they list a folder in one answer.
	unpaged sync.Map

	mu sync.Mutex
	// due is when something that was read first needs attention.
	due     time.Time
	pending []*job
}

func newPass(b *backend, c *conn) *pass {
	return &pass{b: b, conn: c, slots: make(chan struct{}, parallel)}
}

func (p *pass) run(ctx context.Context, prefixes []string) (backends.State, error) {
	ctx, p.abort = context.WithCancelCause(ctx)
	defer p.abort(nil)
	walks := make([]walk, len(prefixes))
	errs := make([]error, len(prefixes))
	var group errgroup.Group
	group.SetLimit(parallel)
	for i, prefix := range prefixes {
		walks[i] = walk{pass: p, prefix: prefix, found: p.b.found[prefix]}
		var trees []tree
		if trees, errs[i] = walks[i].locate(ctx); errs[i] == nil {
			group.Go(func() error {
				errs[i] = walks[i].run(ctx, trees)
				return nil
			})
		} else if isOutage(errs[i]) {
			p.abort(errs[i])
			break
		}
	}
	_ = group.Wait() // The errors are in errs.
	if ctx.Err() != nil {
		return backends.State{}, context.Cause(ctx)
	}
	state := backends.State{Pairs: []memkv.Pair{}, Failed: map[string]error{}}
	for i, prefix := range prefixes {
		if errs[i] != nil {
			state.Failed[prefix] = p.conn.node.Blame(errs[i])
			continue
		}
		state.Pairs = append(state.Pairs, walks[i].pairs...)
		p.b.found[prefix] = walks[i].found
	}
	return state, nil
}

// comeBack has the store read again by then. The zero time is never.
func (p *pass) comeBack(then time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.due = earliest(p.due, then)
}

// once makes a request, unless an overlapping prefix has made it.
func (p *pass) once(ctx context.Context, name string, request func() (*reply, error)) (*reply, error) {
	answer, _ := p.asked.LoadOrStore(name, sync.OnceValues(func() (*reply, error) {
		p.slots <- struct{}{}
		defer func() { <-p.slots }()
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		r, err := request()
		if refused(err) == http.StatusForbidden {
			p.denied.Store(true)
		} else if isOutage(err) {
			p.abort(err)
		}
		return r, err
	}))
	return answer.(func() (*reply, error))()
}
