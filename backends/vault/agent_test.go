package vault

import (
	"cmp"
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/confd/confd/internal/testserver"
)

func TestBehindAnAgent(t *testing.T) {
	t.Parallel()
	v := testserver.StartVault(t, testserver.VaultOptions{})
	db := startDatabase(v)
	policy(v, "db", "db/creds/* read")
	start := func(t *testing.T, name, ttl string, cache bool) Config {
		c := appRole(v, name, object{"token_policies": "db", "token_ttl": ttl, "token_max_ttl": ttl})
		return Config{Nodes: []string{v.StartAgent(t, name, c.RoleID, c.SecretID, cache)}}
	}

	t.Run("it logs in again", func(t *testing.T) {
		t.Parallel()
		const key = "/db/creds/again"
		db.Role("again", "1h", "1h")
		b := open(t, start(t, "again", "3s", false))
		read := func() (user string, created int) {
			testserver.Eventually(t, func() error { // a busy machine may let the token end
				state, err := b.Read(t.Context(), []string{key + "/username"})
				if err = cmp.Or(err, state.Failed[key+"/username"]); err != nil {
					return err
				}
				if user = state.Pairs[0].Value; state.ValidFor <= 0 || state.ValidFor > 2*time.Second {
					t.Errorf("a token of 3 s is next looked at in %s", state.ValidFor)
				}
				return nil
			})
			return user, b.token.created
		}
		first, firstToken := read()
		testserver.Eventually(t, func() error {
			user, token := read()
			if (user == first) != (token == firstToken) {
				t.Fatalf("the token went from %d to %d, and the user from %s to %s", firstToken, token, first, user)
			}
			if user == first {
				return errors.New("the agent still has its first token")
			}
			return nil
		})
	})

	t.Run("it has a cache", func(t *testing.T) {
		t.Parallel()
		const key = "/db/creds/cached"
		db.Role("cached", "1h", "10h")
		c := start(t, "cache", "100h", true)
		b := open(t, c)
		first := db.user(t, b, key)
		if db.user(t, open(t, c), key) != first {
			t.Error("a second run does not share the agent's lease")
		}
		skip(b, 41*time.Minute)
		if db.user(t, b, key) != first {
			t.Error("a lease with time left was replaced")
		}

		// The agent goes on giving the first answer, with its hour.
		db.Role("cached", "10m", "10m")
		lease := b.leases.held[key[1:]].secret.LeaseID
		v.Do("PUT", "sys/leases/renew", object{"lease_id": lease})
		skip(b, 41*time.Minute)
		if db.user(t, b, key) == first {
			t.Error("a lease near its end was taken for a new one")
		}
		db.wantLeases(t, "cached", 2)

		// So it does to a login.
		login := appRole(v, "through", object{"token_policies": "db", "token_ttl": "1h"})
		login.Nodes = c.Nodes
		b = open(t, login)
		first = db.user(t, b, key)
		v.Do("POST", "auth/token/revoke", object{"token": b.token.id})
		if db.user(t, b, key) == first {
			t.Error("the user of a revoked token is still in use")
		}
	})
}

func TestACachedAnswerIsAsOldAsItsHeaderSays(t *testing.T) {
	t.Parallel()
	v := testserver.StartVault(t, testserver.VaultOptions{})
	db := startDatabase(v)
	db.Role("aged", "1h", "1h")
	r := newRelay(t, v, func(w http.ResponseWriter, _ *http.Request) bool {
		w.Header().Set("X-Cache", "HIT")
		w.Header().Set("Age", "1800")
		return false
	})
	wantValidFor(t, open(t, Config{Nodes: r.nodes, Token: v.Token}), "/db/creds/aged", 10*time.Minute)
}
