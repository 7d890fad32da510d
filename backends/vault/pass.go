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
	// due is when the first lease in use needs attention. b.leases.mu guards it.
	due time.Time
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
		if trees, errs[i] = p.locate(ctx, prefix); errs[i] == nil {
			group.Go(func() error {
				errs[i] = walks[i].run(ctx, trees)
				return nil
			})
		} else if refused(errs[i]) == 0 {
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
			state.Failed[prefix] = p.conn.blame(errs[i])
			continue
		}
		state.Pairs = append(state.Pairs, walks[i].pairs...)
		p.b.found[prefix] = walks[i].found
	}
	return state, nil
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
		if status := refused(err); status == http.StatusForbidden {
			p.denied.Store(true)
		} else if err != nil && status == 0 {
			p.abort(err)
		}
		return r, err
	}))
	return answer.(func() (*reply, error))()
}
