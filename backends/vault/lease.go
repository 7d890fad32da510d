package vault

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"
)

// lease is a secret that Vault made when it was read. Reading it again would make another.
type lease struct {
	term
	secret *reply
}

// leases holds the leases of one token, by path.
type leases struct {
	mu    sync.Mutex
	token string
	held  map[string]lease
}

// belongTo forgets the leases of any other token: they end when it does.
func (l *leases) belongTo(token string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.held == nil || l.token != token {
		l.token, l.held = token, map[string]lease{}
	}
}

func (l *leases) prune(now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.held, func(_ string, held lease) bool { return !held.ends.IsZero() && now.After(held.ends) })
}

func (l *leases) get(path string) (lease, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	held, ok := l.held[path]
	return held, ok
}

// secret reads path, unless its lease can go on.
func (p *pass) secret(ctx context.Context, path string) (*reply, error) {
	held, leased := p.b.leases.get(path)
	if leased {
		kept, err := p.keepLease(ctx, path, &held)
		if err != nil {
			return nil, err
		}
		if kept {
			p.hold(path, held)
			return held.secret, nil
		}
	}
	start := p.b.now()
	r, err := p.conn.get(ctx, path, nil)
	// KV v1 gives a duration too, but no lease.
	if r != nil && r.LeaseID != "" {
		p.b.log.Info(fmt.Sprintf("Vault issued a new secret at %s, leased for %d s", path, r.LeaseDuration))
		p.hold(path, lease{newTerm(start, r.LeaseDuration, r.Renewable), r})
	}
	return r, err
}

// keepLease renews held if it is due, and reports whether it will do for now.
func (p *pass) keepLease(ctx context.Context, path string, held *lease) (bool, error) {
	now := p.b.now()
	if !held.isDue(now) || !held.renewable {
		return !held.isDue(now), nil
	}
	r, err := p.conn.post(ctx, "sys/leases/renew", map[string]any{"lease_id": held.secret.LeaseID, "increment": int(held.full.Seconds())})
	if status := refused(err); status != 0 {
		p.b.log.Warn(fmt.Sprintf("Vault refused to renew the lease of %s (HTTP %d), so the secret is read anew", path, status))
		return false, nil
	}
	if err != nil {
		return false, err
	}
	p.b.log.Debug(fmt.Sprintf("Renewed the lease of %s for %d s", path, r.LeaseDuration))
	return held.extend(now, r.LeaseDuration, r.Renewable), nil
}

func (p *pass) hold(path string, held lease) {
	p.b.leases.mu.Lock()
	defer p.b.leases.mu.Unlock()
	p.b.leases.held[path] = held
	p.due = earliest(p.due, held.due)
}
