package certs

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/confd/confd/backends"
)

const (
	// parallel bounds the issues under way at one Vault. Those that are overdue do not count.
	parallel = 16
	// A failed issue is tried again after firstRetry, doubling to longestRetry.
	firstRetry, longestRetry = 500 * time.Millisecond, 30 * time.Second
	// clockRetry takes the place of longestRetry for a certificate that arrives expired, since each try adds one to Vault's storage.
	clockRetry = 10 * time.Minute
	// outageMemory is how long a failure of Vault itself answers for all requests, so that they do not each wait or log in.
	outageMemory = time.Second
)

// vault is one source of certificates. The pool's lock guards it.
type vault struct {
	slots chan struct{}
	// overdue counts the issues that have taken longer than prompt.
	overdue  int
	outage   error
	outageAt time.Time
	// stop ends its stay, and is nil without one.
	stop context.CancelFunc
}

func (p *Pool) vaultOf(src backends.Source) *vault {
	if p.vaults[src.ID] == nil {
		p.vaults[src.ID] = &vault{slots: make(chan struct{}, parallel)}
	}
	return p.vaults[src.ID]
}

// start begins an issue, unless one is under way.
func (p *Pool) start(e *entry) {
	if e.issuing != nil {
		return
	}
	v, opts, source, old := p.vaultOf(e.source), p.opts, e.source, e.cert
	p.stay(v, source)
	issuing, awaited := make(chan struct{}), make(chan struct{})
	e.issuing, e.awaited = issuing, awaited
	late := time.AfterFunc(prompt, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if e.awaited == awaited {
			close(awaited)
			e.awaited, v.overdue = nil, v.overdue+1
		}
	})
	p.running.Go(func() {
		cert, unsaved, err := p.obtain(e, v, source, opts, old)
		late.Stop()
		p.mu.Lock()
		defer p.mu.Unlock()
		if e.awaited == nil {
			v.overdue--
		} else {
			close(awaited)
		}
		close(issuing)
		if e.issuing, e.awaited = nil, nil; p.ctx.Err() == nil {
			p.noteIssue(e, cert, unsaved, err)
		}
	})
}

// obtain returns a successor to old: that of another confd which uses the folder, or else a new one.
func (p *Pool) obtain(e *entry, v *vault, source backends.Source, opts Options, old *Cert) (cert *Cert, unsaved, err error) {
	kept := folder(opts.Dir)
	if cert, _ = kept.read(e.id); !cert.due(time.Now()) {
		return cert, nil, nil
	}
	for {
		cert, err = p.issue(e, v, source)
		if err == nil || !opts.Single || old.valid(time.Now()) || !time.Now().Before(opts.WaitUntil) || errors.Is(err, errExpiredOnArrival) {
			break
		}
		select {
		case <-time.After(outageMemory):
		case <-p.ctx.Done():
			return nil, nil, err
		}
	}
	if err != nil {
		return nil, nil, err
	}
	return cert, kept.write(e.id, cert), nil
}

func (p *Pool) issue(e *entry, v *vault, source backends.Source) (*Cert, error) {
	select {
	case v.slots <- struct{}{}:
	case <-p.ctx.Done():
		return nil, p.ctx.Err()
	}
	free := sync.OnceFunc(func() { <-v.slots })
	defer free()
	defer time.AfterFunc(prompt, free).Stop()

	p.mu.Lock()
	outage, recent := v.outage, time.Since(v.outageAt) < outageMemory
	p.mu.Unlock()
	if recent {
		return nil, outage
	}
	b, release, err := p.feed.Backend(p.ctx, source)
	defer release()
	var reply backends.Certificate
	if issuer, ok := b.(backends.Issuer); ok {
		reply, err = issuer.Issue(p.ctx, e.request.Path, e.request.Fields)
	} else if err == nil {
		err = errNoVault
	}
	if err == nil {
		return received(reply, time.Now())
	}
	if !errors.Is(err, backends.ErrNotIssued) {
		p.mu.Lock()
		defer p.mu.Unlock()
		v.outage, v.outageAt = err, time.Now()
	}
	return nil, err
}

func (p *Pool) noteIssue(e *entry, cert *Cert, unsaved, err error) {
	defer p.signal()
	now, log := time.Now(), p.opts.Log
	if err == nil {
		log.Info(fmt.Sprintf("Vault has issued the certificate %s, which is due for renewal at %s and expires at %s", cert.serial, stamp(cert.renews), stamp(cert.expires)))
		if unsaved != nil {
			unsaved = fmt.Errorf("cannot save a certificate, so the next start will ask Vault for another: %w; set -state-dir to a writable directory", unsaved)
			log.Warn(unsaved.Error())
		}
		e.cert, e.unsaved, e.err, e.failures, e.retryAt = cert, unsaved, nil, 0, time.Time{}
		return
	}
	wait, level := min(firstRetry<<min(e.failures, 10), longestRetry), slog.LevelError
	if e.cert.valid(now) {
		wait = min(wait, max(e.cert.expires.Sub(now)/4, firstRetry))
	}
	if errors.Is(err, errExpiredOnArrival) {
		wait = min(firstRetry<<min(e.failures, 11), clockRetry)
	}
	if (answer{err: err}).same(answer{err: e.err}) {
		level = slog.LevelDebug
	}
	e.err, e.failures, e.retryAt = err, e.failures+1, now.Add(wait+rand.N(wait/4))
	if e.cert != nil { // without one, its files fail and say why
		log.Log(p.ctx, level, fmt.Sprintf("Cannot renew the certificate %s, which expires at %s: %v", e.cert.serial, stamp(e.cert.expires), err))
	}
}

func stamp(t time.Time) string { return t.Local().Format(time.RFC3339) }

// stay keeps a Vault open and its token renewed, which the feed does only while it reads keys there.
func (p *Pool) stay(v *vault, source backends.Source) {
	if v.stop != nil {
		return
	}
	ctx, stop := context.WithCancel(p.ctx)
	single, log := p.opts.Single, p.opts.Log
	v.stop = stop
	p.running.Go(func() {
		b, release, err := p.feed.Backend(ctx, source)
		defer release()
		for failing := false; !single && ctx.Err() == nil; failing = err != nil {
			if b == nil { // its name could not be resolved; the borrow above keeps it open
				var again func()
				b, again, err = p.feed.Backend(ctx, source)
				again()
			}
			var state backends.State
			if b != nil {
				state, err = b.Read(ctx, nil)
			}
			wait := backends.IntervalOrDefault(state.ValidFor)
			if err != nil && ctx.Err() == nil {
				if wait = longestRetry; !failing {
					log.Warn(fmt.Sprintf("Cannot stay logged in to Vault, which the next certificate needs: %v", err))
				}
			}
			select {
			case <-time.After(wait):
			case <-ctx.Done():
			}
		}
		<-ctx.Done()
	})
}
