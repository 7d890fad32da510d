package vault

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"
)

var errBadToken = errors.New("the token is wrong, expired or revoked")

type token struct {
	term
	id string
	// visible says that it may look itself up, as the default policy allows.
	visible bool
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
	if b.token == nil || b.token.id != id {
		if err := b.adopt(ctx, c, &token{id: id}); err != nil {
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
	b.token = &token{id: r.Auth.ClientToken, term: newTerm(start, r.Auth.LeaseDuration, r.Auth.Renewable)}
	b.leases.belongTo(b.token.id)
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
	// An agent renews its own token. In a token's last second, its "ttl" is that of one with no end.
	if t.id != "" && data["expire_time"] != nil {
		t.term = newTerm(start, max(number(data["ttl"]), 1), data["renewable"] == true)
		// It may be partly spent, and a renewal must not ask for less than it began with.
		t.full = max(t.full, time.Duration(number(data["creation_ttl"]))*time.Second)
	}
	b.token = t
	b.leases.belongTo(t.id)
	return nil
}

// checkToken tells a dead token from a policy's denial: both get HTTP 403.
func (b *backend) checkToken(ctx context.Context, c *conn) error {
	_, err := b.lookUp(ctx, c, b.token)
	return err
}

// lookUp returns what Vault says of t, which is nothing if its policy forbids asking.
func (b *backend) lookUp(ctx context.Context, c *conn, t *token) (map[string]any, error) {
	r, err := c.fetch(ctx, "auth/token/lookup-self")
	switch status := refused(err); {
	case err == nil:
		t.visible = true
		return r.Data, nil
	case status == 0:
		return nil, err
	case t.id == "":
		return nil, fmt.Errorf("the server wants a token; check %s", b.method.flags)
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
