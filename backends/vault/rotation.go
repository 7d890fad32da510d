package vault

import (
	"context"
	"time"
)

// storedSecret reads a KV secret. On KV v1, a field "ttl" is its writer's word on when to read it again.
func (p *pass) storedSecret(ctx context.Context, path string) (*reply, error) {
	r, err := p.conn.get(ctx, path, nil)
	if r != nil && r.Data["ttl"] != nil && r.LeaseDuration > 0 {
		p.comeBack(p.b.now().Add(time.Duration(r.LeaseDuration) * time.Second))
	}
	return r, err
}

// nextRotation notes a secret that has no lease. If it is a static role's, it returns when to look for the next password.
func (l *leases) nextRotation(path string, r *reply, now time.Time) time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	overdueSince := l.unleased[path]
	l.unleased[path] = time.Time{}
	if r.Data["last_vault_rotation"] == nil || r.Data["ttl"] == nil {
		return time.Time{}
	}
	if ttl := number(r.Data["ttl"]); ttl > 0 {
		return now.Add(time.Duration(ttl) * time.Second)
	}
	// The ttl stays at zero until Vault gets to it: a few seconds, or for as long as the database is down.
	l.unleased[path] = earliest(overdueSince, now)
	return now.Add(min(max(now.Sub(l.unleased[path])/10, time.Second), time.Minute))
}
