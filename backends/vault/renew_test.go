package vault

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/testserver"
)

func TestTokenLife(t *testing.T) {
	t.Parallel()
	v, app := startApp(t, nil)

	t.Run("login", func(t *testing.T) {
		c, r := appRole(v, "long", object{"token_policies": "app", "token_ttl": "1h", "secret_id_num_uses": 3}), newRelay(t, v, nil)
		c.Nodes = r.nodes
		b := open(t, c)
		step := func(logins, renewals int) {
			t.Helper()
			wantKeys(t, b, "/app", app)
			r.wantCount(t, "/login", logins)
			r.wantCount(t, "/renew-self", renewals)
		}
		wantValidFor(t, b, "/app", 40*time.Minute)
		step(1, 0)
		skip(b, 41*time.Minute)
		step(1, 1)
		wantValidFor(t, b, "/app", 40*time.Minute)

		v.Do("POST", "auth/token/revoke", object{"token": r.lastToken()})
		step(2, 1)
		v.Do("POST", "auth/long/role/r", object{"token_ttl": "10m", "token_max_ttl": "10m"})
		skip(b, 41*time.Minute)
		step(3, 2)

		v.Do("POST", "auth/token/revoke", object{"token": r.lastToken()})
		wantOutage(t, b, "HTTP 400", "-secret-id")
	})

	t.Run("batch token", func(t *testing.T) {
		c, r := appRole(v, "batch", object{"token_policies": "app", "token_ttl": "1h", "token_type": "batch"}), newRelay(t, v, nil)
		c.Nodes = r.nodes
		b := open(t, c)
		wantKeys(t, b, "/app", app)
		skip(b, 41*time.Minute)
		wantKeys(t, b, "/app", app)
		r.wantCount(t, "/login", 2)
		r.wantCount(t, "/renew-self", 0)
	})

	t.Run("given token", func(t *testing.T) {
		var log strings.Builder
		r, file := newRelay(t, v, nil), write(t, "", newToken(v, object{"policies": []string{"app"}, "ttl": "1h"}))
		b := open(t, Config{Nodes: r.nodes, TokenFile: file, Log: slog.New(slog.NewTextHandler(&log, nil))})
		wantValidFor(t, b, "/app", 40*time.Minute)
		skip(b, 41*time.Minute)
		wantValidFor(t, b, "/app", 40*time.Minute)
		r.wantCount(t, "/renew-self", 1)

		write(t, file, newToken(v, object{"policies": []string{"app"}, "ttl": "3h", "renewable": false}))
		wantValidFor(t, b, "/app", 2*time.Hour)
		skip(b, 2*time.Hour)
		wantValidFor(t, b, "/app", 30*time.Minute)
		wantKeys(t, b, "/app", app)
		if strings.Count(log.String(), "cannot be renewed") != 1 {
			t.Errorf("want one warning, got:\n%s", &log)
		}
	})

	t.Run("expired token", func(t *testing.T) {
		b := open(t, Config{Nodes: []string{v.URL}, Token: newToken(v, object{"policies": []string{"app"}, "ttl": "1s", "renewable": false})})
		testserver.Eventually(t, func() error {
			if state, err := b.Read(t.Context(), []string{"/app"}); err == nil {
				if len(state.Pairs) != 1 || state.ValidFor <= 0 {
					t.Fatalf("a dying token gave %+v", state)
				}
				return fmt.Errorf("the token still works")
			}
			return nil
		})
		wantOutage(t, b, "expired", "-auth-token")
	})
}

// TestLeases has Vault make users in a real Redis.
func TestLeases(t *testing.T) {
	t.Parallel()
	v := testserver.StartVault(t, testserver.VaultOptions{})
	db := startDatabase(v)
	logIn, role := db.LogIn, db.Role
	c := appRole(v, "approle", object{"token_policies": policy(v, "db", "db/creds/* read"), "token_ttl": "100h"})

	t.Run("read once, renewed, replaced", func(t *testing.T) {
		const key = "/db/creds/long"
		role("long", "1h", "10h")
		c, r := c, newRelay(t, v, nil)
		c.Nodes = r.nodes
		b := open(t, c)
		var last values
		step := func(issued, renewals int, fresh bool) {
			t.Helper()
			got := keys(t, b, key)
			if err := logIn(got[key+"/username"], got[key+"/password"]); err != nil || fresh == (got[key] == last[key]) {
				t.Errorf("want a fresh credential: %t; login: %v", fresh, err)
			}
			r.wantCount(t, "/v1"+key, issued)
			r.wantCount(t, "/leases/renew", renewals)
			last = got
		}
		var readers sync.WaitGroup
		for range 3 {
			readers.Go(func() { wantValidFor(t, b, key, 40*time.Minute) })
		}
		readers.Wait()
		step(1, 0, true)
		wantFailed(t, b, "/db/creds/typo", "unknown role")
		step(1, 0, false)
		skip(b, 41*time.Minute)
		step(1, 1, false)

		old := last
		role("long", "10m", "10m")
		skip(b, 41*time.Minute)
		step(2, 2, true)
		if err := logIn(old[key+"/username"], old[key+"/password"]); err != nil {
			t.Errorf("the old credential must work until the service has the new one: %v", err)
		}

		v.Do("PUT", "sys/leases/revoke-prefix"+key, object{"sync": true})
		skip(b, 7*time.Minute)
		step(3, 3, true)

		v.Do("POST", "auth/token/revoke", object{"token": r.lastToken()})
		step(4, 3, true)
	})

	t.Run("the feed comes back in time", func(t *testing.T) {
		const key = "/db/creds/short"
		role("short", "2s", "2s")
		b := open(t, c)
		feed := backends.NewFeed(b, b.log)
		sub := feed.Subscribe([]backends.Scope{{Keys: []string{key}}})
		ctx, cancel := context.WithTimeout(t.Context(), testserver.Patience)
		var running sync.WaitGroup
		defer running.Wait()
		defer cancel()
		running.Go(func() { feed.Run(ctx, true, time.Hour) })
		for seen := range 2 {
			select {
			case <-sub.Changed():
				sub.Take()
			case <-ctx.Done():
				t.Fatalf("only %d credentials arrived", seen)
			}
		}
	})
}
