package vault

import (
	"context"
	"errors"
	"maps"
	"time"
)

// engineTimeout is a little over the 90 s that Vault itself allows a request by default.
const engineTimeout = 95 * time.Second

var errPending = confined{errors.New("the secrets engine is still creating the secret")}

// job gets or renews one secret of an engine, which may have to wait for a database or a cloud.
// It outlasts the read that began it: to give up and ask again would make a second credential.
type job struct {
	done   chan struct{}
	cancel context.CancelFunc
	got    lease
	err    error
	// late says that a read has gone on without it. The leases' lock guards it.
	late bool
}

func (j *job) ended() bool {
	select {
	case <-j.done:
		return true
	default:
		return false
	}
}

// engineSecret reads path, unless its lease can go on.
func (p *pass) engineSecret(ctx context.Context, path string) (*reply, error) {
	held, j, wait := p.claim(ctx, path)
	if j != nil {
		select {
		case <-j.done:
		case <-wait:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if !p.b.leases.collect(path, j) {
			return p.goOnWithout(j, held)
		}
		if j.err != nil {
			return nil, confined{j.err}
		}
		held = j.got
	}
	switch {
	case held.secret == nil:
	case held.secret.LeaseID == "":
		p.comeBack(p.b.leases.nextRotation(path, held.secret, p.b.now()))
	default:
		p.leased.Store(true)
		p.comeBack(held.due)
	}
	return held.secret, nil
}

// claim returns the lease of path and, unless that will do, the job to wait for and until when.
func (p *pass) claim(ctx context.Context, path string) (lease, *job, <-chan time.Time) {
	l := &p.b.leases
	l.mu.Lock()
	defer l.mu.Unlock()
	held, leased := l.held[path]
	j := l.jobs[path]
	if j != nil && j.late {
		return held, j, time.After(0)
	}
	if j == nil && leased && !held.isDue(p.b.now()) {
		return held, nil, nil
	}
	timeout, wait := engineTimeout, time.After(p.b.patience)
	if _, plain := l.unleased[path]; plain { // to read it again makes nothing
		timeout, wait = p.b.timeout, nil
	}
	if j == nil {
		j = p.begin(ctx, path, held, timeout)
		l.jobs[path] = j
	}
	return held, j, wait
}

func (p *pass) begin(passCtx context.Context, path string, held lease, timeout time.Duration) *job {
	l, c := &p.b.leases, p.conn.within(timeout)
	c.documents = true
	ctx, cancel := context.WithCancel(context.WithoutCancel(passCtx))
	j := &job{done: make(chan struct{}), cancel: cancel}
	l.running.Go(func() {
		defer close(j.done)
		defer cancel()
		j.got, j.err = p.b.refresh(ctx, c, path, held)
		if passCtx.Err() != nil {
			c.close()
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		if r := j.got.secret; j.err == nil && r != nil && r.LeaseID != "" {
			l.held[path] = j.got
			delete(l.unleased, path)
		} else if j.err == nil {
			delete(l.held, path)
		}
	})
	return j
}

// collect reports whether j has ended. A late job that got no secret is kept while others
// are pending; if it began again, two that fail in turn would never let a read end.
func (l *leases) collect(path string, j *job) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !j.ended() {
		j.late = true
		return false
	}
	if !j.late || j.err == nil && j.got.secret != nil {
		delete(l.jobs, path)
	}
	return true
}

func (p *pass) goOnWithout(j *job, held lease) (*reply, error) {
	p.comeBack(p.b.now().Add(p.b.patience))
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.pending = append(p.pending, j); held.secret == nil {
		return nil, errPending
	}
	return held.secret, nil
}

func (l *leases) dropEndedJobs() {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.jobs, func(_ string, j *job) bool { return j.ended() })
}

func (l *leases) stopJobs() {
	l.mu.Lock()
	for _, j := range l.jobs {
		j.cancel()
	}
	clear(l.jobs)
	l.mu.Unlock()
	l.running.Wait()
}
