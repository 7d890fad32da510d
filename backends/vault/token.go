package vault

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/confd/confd/backends/internal/connect"
)

var errBadToken = connect.Refusal("the token is wrong, expired or revoked")

const lookUpPath = "auth/token/lookup-self"

type token struct {
	term
	id string
	// visible says that it may look itself up, as the default policy allows.
	visible bool
	// viaAgent says that requests go through a Vault Agent, and agents that the token is that agent's own.
	viaAgent, agents bool
	// created tells an agent's tokens apart, since it hides their IDs.
	created int
}

// nextLook returns when to see whether an agent has replaced its token, which it does shortly before the end.
func (t *token) nextLook(now time.Time) time.Time {
	if !t.agents || t.ends.IsZero() {
		return time.Time{}
	}
	return now.Add(max(t.ends.Sub(now)/2, time.Second/2))
}

// use makes t the token. The leases of another one end when that does, so they are due for replacement.
func (b *backend) use(t *token) {
	switch old := b.token; {
	case old == nil:
		b.leases.endBy(b.now(), b.now())
	case old.id != t.id || old.created != t.created:
		b.leases.endBy(b.now(), old.ends)
	}
	b.token = t
}

// authorize gives c a token that is not due.
func (b *backend) authorize(ctx context.Context, c *conn) error {
	if b.method.path == "" {
		return b.useGiven(ctx, c)
	}
	if b.token != nil {
		c.client.SetToken(b.token.id)
		if kept, err := b.keepToken(ctx, c); kept || err != nil {
			return err
		}
	}
	return b.login(ctx, c)
}

func (b *backend) useGiven(ctx context.Context, c *conn) error {
	id, err := b.method.readToken()
	if err != nil {
		return err
	}
	c.client.SetToken(id)
	if b.token == nil || b.token.id != id || b.token.agents {
		if err := b.adopt(ctx, c, &token{id: id, visible: b.token != nil && b.token.id == id}); err != nil {
			return err
		}
	}
	if kept, err := b.keepToken(ctx, c); kept || err != nil {
		return err
	}
	// Whoever supplies the token may replace it in time, so look more often as its end nears.
	left := b.token.ends.Sub(b.now())
	if left > 0 {
		b.log.Warn(fmt.Sprintf("The Vault token cannot be renewed and expires in about %s; replace it in %s, or log in with -auth-type",
			left.Round(time.Second), b.method.flags))
		b.token.due = b.now().Add(max(left/2, time.Second))
		return nil
	}
	// It should be dead by now. If it is not, someone else has renewed it.
	return b.adopt(ctx, c, &token{id: id, visible: b.token.visible})
}

// keepToken renews the token if it is due, and reports whether it will do for now.
func (b *backend) keepToken(ctx context.Context, c *conn) (bool, error) {
	t, now := b.token, b.now()
	if !t.isDue(now) || !t.renewable {
		return !t.isDue(now), nil
	}
	if t.viaAgent {
		if r, err := c.fetch(ctx, lookUpPath); err == nil && t.renewedByAgent(now, r) {
			return true, nil
		}
	}
	r, err := c.post(ctx, "auth/token/renew-self", map[string]any{"increment": int(t.full.Seconds())})
	switch status := refused(err); {
	case status != 0 && (status < http.StatusInternalServerError || b.method.path != ""):
		return false, nil
	case err != nil:
		return false, fmt.Errorf("cannot renew the token: %w", err)
	case r.Auth == nil:
		return false, notVault(http.StatusOK)
	}
	b.log.Debug(fmt.Sprintf("Renewed the Vault token for %d s", r.Auth.LeaseDuration))
	return t.extend(now, r.Auth.LeaseDuration, r.Auth.Renewable), nil
}

func (b *backend) login(ctx context.Context, c *conn) error {
	fields, err := b.method.readFields()
	if err != nil {
		return err
	}
	c.client.ClearToken()
	start := b.now()
	r, err := c.post(ctx, b.method.path, fields)
	switch {
	case err != nil:
		return b.method.explain(err, fields)
	case r.Auth == nil:
		return notVault(http.StatusOK)
	case r.Auth.ClientToken == "":
		return fmt.Errorf("the login at %s needs a second factor; choose another -auth-type", b.method.path)
	}
	b.log.Debug(fmt.Sprintf("Logged in to Vault at %s", b.method.path))
	c.client.SetToken(r.Auth.ClientToken)
	// Kept at once: a secret ID may be good for one login only.
	b.use(&token{id: r.Auth.ClientToken, term: newTerm(start, r.Auth.LeaseDuration, r.Auth.Renewable)})
	_, err = b.lookUp(ctx, c, b.token)
	return err
}

// adopt starts to use a given token, and finds out how long it lasts.
func (b *backend) adopt(ctx context.Context, c *conn, t *token) error {
	start := b.now()
	data, err := b.lookUp(ctx, c, t)
	if err != nil {
		return err
	}
	// An agent may be set to use its own token in place of a given one.
	t.agents = t.id == "" || t.viaAgent && data["id"] == nil
	// In a token's last second, its "ttl" is that of one with no end.
	if data["expire_time"] != nil {
		t.term = newTerm(start, max(number(data["ttl"]), 1), data["renewable"] == true)
		// It may be partly spent, and a renewal must not ask for less than it began with.
		t.full = max(t.full, time.Duration(number(data["creation_ttl"]))*time.Second)
	}
	if t.agents {
		t.created, t.due = number(data["creation_time"]), time.Time{} // the agent renews it
	}
	b.use(t)
	return nil
}

// checkToken tells a dead token from a policy's denial: both get HTTP 403.
func (b *backend) checkToken(ctx context.Context, c *conn) error {
	_, err := b.lookUp(ctx, c, b.token)
	return err
}

// lookUp returns what Vault says of t, which is nothing if its policy forbids asking.
func (b *backend) lookUp(ctx context.Context, c *conn, t *token) (map[string]any, error) {
	r, err := c.fetch(ctx, lookUpPath)
	switch status := refused(err); {
	case err == nil:
		t.visible, t.viaAgent = true, r.agent.present
		return r.Data, nil
	case status == 0:
		return nil, err
	case t.id == "" && status < http.StatusInternalServerError:
		return nil, connect.Refusal("the server requires a token; check %s, or the login of a Vault Agent", b.method.flags)
	case status != http.StatusForbidden:
		return nil, fmt.Errorf("cannot look up the token: %w; check -node and -namespace", err)
	case t.visible || strings.Contains(err.Error(), "invalid token"):
		return nil, fmt.Errorf("%w; check %s", errBadToken, b.method.flags)
	}
	return nil, nil
}

func number(value any) int {
	text, _ := value.(json.Number)
	n, _ := text.Int64()
	return int(n)
}
