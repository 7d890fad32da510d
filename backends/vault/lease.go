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

// leases holds what is known of the secrets of engines other than KV, by path.
type leases struct {
	mu   sync.Mutex
	held map[string]lease
	jobs map[string]*job
	// unleased has the secrets that come without a lease, each with the time since which its rotation is overdue.
	unleased map[string]time.Time
	running  sync.WaitGroup
}

// endBy makes every lease due for replacement, because its token gives way to another and ends then.
func (l *leases) endBy(now, ends time.Time) {
	l.stopJobs()
	l.mu.Lock()
	defer l.mu.Unlock()
	for path, held := range l.held {
		held.due, held.ends, held.renewable = now, earliest(held.ends, ends), false
		l.held[path] = held
	}
}

func (l *leases) prune(now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.held, func(_ string, held lease) bool { return !held.ends.IsZero() && !now.Before(held.ends) })
}

// refresh renews the lease held of path or, failing that, reads the secret anew. The result may have no lease.
func (b *backend) refresh(ctx context.Context, c *conn, path string, held lease) (lease, error) {
	if held.secret == nil {
		// An agent may have the secret in its cache, where it is shared between runs of confd.
		first, err := b.issue(ctx, c, path)
		if err != nil || !first.isDue(b.now()) || !first.secret.agent.cached {
			return first, err
		}
		held = first
	}
	if kept, err := b.renew(ctx, c, path, &held); kept || err != nil {
		return held, err
	}
	return b.issue(ctx, c.uncached(), path)
}

func (b *backend) issue(ctx context.Context, c *conn, path string) (lease, error) {
	start := b.now()
	r, err := c.get(ctx, path, nil)
	if r == nil || r.LeaseID == "" {
		return lease{secret: r}, err
	}
	held := lease{newTerm(start.Add(-r.agent.age), r.LeaseDuration, r.Renewable), r}
	if !r.agent.cached {
		// Counting from the request leaves time to make the next. But if that time is up, Vault's own count must do.
		if now := b.now(); held.isDue(now) {
			held.term = newTerm(now, r.LeaseDuration, r.Renewable)
		}
		b.log.Info(fmt.Sprintf("Vault issued a new secret at %s, leased for %d s", path, r.LeaseDuration))
	}
	return held, nil
}

// renew reports whether held will do for another term.
func (b *backend) renew(ctx context.Context, c *conn, path string, held *lease) (bool, error) {
	if !held.renewable {
		return false, nil
	}
	now := b.now()
	if held.secret.agent.present {
		if r, err := c.post(ctx, "sys/leases/lookup", map[string]any{"lease_id": held.secret.LeaseID}); err == nil && held.renewedByAgent(now, r) {
			return true, nil
		}
	}
	r, err := c.post(ctx, "sys/leases/renew", map[string]any{"lease_id": held.secret.LeaseID, "increment": int(held.full.Seconds())})
	if status := refused(err); status != 0 {
		b.log.Warn(fmt.Sprintf("Vault refused to renew the lease of %s (HTTP %d), so confd reads the secret again", path, status))
		return false, nil
	}
	if err != nil {
		return false, err
	}
	b.log.Debug(fmt.Sprintf("Renewed the lease of %s for %d s", path, r.LeaseDuration))
	return held.extend(now, r.LeaseDuration, r.Renewable), nil
}
