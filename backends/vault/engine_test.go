package vault

import (
	"crypto/x509"
	"fmt"
	"log/slog"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/confd/confd/memkv"
)

func TestDocuments(t *testing.T) {
	t.Parallel()
	v, app := startApp(t, nil)
	b := open(t, asRoot(v))
	v.Do("POST", "sys/mounts/pki", object{"type": "pki"})
	wantFailed(t, b, "/pki/ca/pem", "nothing to serve")

	pem := field(v.Do("POST", "pki/root/generate/internal", object{"common_name": "ca", "key_type": "ec"}), "data", "certificate")
	wantKeys(t, b, "/pki/ca/pem", values{"/pki/ca/pem": pem})
	wantKeys(t, b, "/pki/cert/ca/certificate", values{"/pki/cert/ca/certificate": pem})
	if _, err := x509.ParseCertificate([]byte(keys(t, b, "/pki/ca")["/pki/ca"])); err != nil {
		t.Errorf("/pki/ca is not DER: %v", err)
	}
	v.Do("POST", "sys/mounts/ssh", object{"type": "ssh"})
	public := field(v.Do("POST", "ssh/config/ca", object{"key_type": "ed25519"}), "data", "public_key")
	wantKeys(t, b, "/ssh/public_key", values{"/ssh/public_key": public})
	const jwks = "/identity/oidc/.well-known/keys"
	if got := keys(t, b, jwks); !strings.HasPrefix(got[jwks], `{"keys":`) {
		t.Errorf("got %q", got)
	}

	for kind, body := range (values{"text/html": "<html>s3cret", "application/json": `{"data":{"value":"s3cret`}) {
		b := open(t, Config{Token: v.Token, Nodes: newRelay(t, v, func(w http.ResponseWriter, r *http.Request) bool {
			if r.URL.Path != "/v1/pki/ca/pem" {
				return false
			}
			w.Header().Set("Content-Type", kind)
			fmt.Fprint(w, body)
			return true
		}).nodes})
		state, err := b.Read(t.Context(), []string{"/app", "/pki/ca/pem"})
		if wantError(t, state.Failed["/pki/ca/pem"], "not from Vault"); len(state.Pairs) != len(app) {
			t.Errorf("beside a broken answer, KV gave %d pairs and %v", len(state.Pairs), err)
		}
	}
}

func TestDatabaseEngine(t *testing.T) {
	t.Parallel()
	v, _ := startApp(t, nil)
	db := startDatabase(v)

	t.Run("fields of one user", func(t *testing.T) {
		db.Role("fields", "1h", "1h")
		const user, password = "/db/creds/fields/username", "/db/creds/fields/password"
		b := limited(t, v, "db/creds/fields read")
		if err := db.LogIn(keys(t, b, user)[user], keys(t, b, password)[password]); err != nil {
			t.Error(err)
		}
		db.wantLeases(t, "fields", 1)
		wantFailed(t, open(t, asRoot(v)), "/db/creds/typo/password", "unknown role")
	})

	t.Run("static role", func(t *testing.T) {
		v.Do("POST", "db/static-roles/shop", object{"db_name": "redis", "username": "shop", "rotation_period": "1h"})
		b := open(t, asRoot(v))
		db.user(t, b, "/db/static-creds/shop")
		wantValidFor(t, b, "/db/static-creds/shop", time.Hour)
		wantValidFor(t, b, "/db/static-creds/shop/password", time.Hour)
		wantValidFor(t, b, "/db/static-roles/shop", 0)

		overdue, now := &reply{}, time.Now()
		overdue.Data = object{"last_vault_rotation": "then", "ttl": 0}
		for _, c := range [][2]time.Duration{{0, time.Second}, {5 * time.Second, time.Second}, {time.Hour, time.Minute}} {
			if at := now.Add(c[0]); b.leases.nextRotation("p", overdue, at).Sub(at) != c[1] {
				t.Errorf("a rotation that is %s overdue is not looked for after %s", c[0], c[1])
			}
		}

		v.Put("/app/hinted", object{"ttl": "30m"})
		wantValidFor(t, b, "/app/hinted", 30*time.Minute)
	})

	t.Run("the log says when it ends", func(t *testing.T) {
		db.Role("once", "10h", "10h")
		var log strings.Builder
		c := appRole(v, "once", object{"token_policies": policy(v, "db", "db/creds/* read"), "token_ttl": "1h"})
		c.Log = slog.New(slog.NewTextHandler(&log, nil))
		b := open(t, c)
		db.user(t, b, "/db/creds/once")
		b.Close()
		_, stamp, _ := strings.Cut(regexp.MustCompile(`db/creds/once stops working at \S+`).FindString(log.String()), " at ")
		if ends, err := time.Parse(time.RFC3339, stamp); err != nil || time.Until(ends) > time.Hour || time.Until(ends) < 50*time.Minute {
			t.Errorf("want the end of the token, in an hour; got:\n%s", &log)
		}
	})

	t.Run("slow", func(t *testing.T) {
		const key = "/db/creds/slow"
		db.Role("slow", "1h", "1h")
		release := make(chan struct{}, 2)
		defer close(release)
		r := newRelay(t, v, func(_ http.ResponseWriter, r *http.Request) bool {
			if r.URL.Path == "/v1"+key {
				<-release
			}
			return false
		})
		b := open(t, Config{Nodes: r.nodes, Token: v.Token})
		b.patience = time.Millisecond
		for range 2 {
			state, err := b.ReadReady(t.Context(), []string{"/app/a", key})
			if wantError(t, state.Failed[key], "still creating"); len(state.Pairs) != 1 || state.ValidFor <= 0 || state.ValidFor > time.Second {
				t.Fatalf("KV gave %d pairs for %s, and %v", len(state.Pairs), state.ValidFor, err)
			}
		}
		release <- struct{}{}
		first := db.user(t, b, key)
		db.wantLeases(t, "slow", 1)

		// The old user stands in while its replacement is made.
		db.Role("slow", "10m", "10m")
		skip(b, 41*time.Minute)
		state, err := b.ReadReady(t.Context(), []string{key})
		if !slices.ContainsFunc(state.Pairs, func(p memkv.Pair) bool { return p.Value == first }) {
			t.Errorf("got %d pairs and %v, want the old user", len(state.Pairs), err)
		}
		release <- struct{}{}
		if db.user(t, b, key) == first {
			t.Error("the user was not replaced")
		}
		db.wantLeases(t, "slow", 2)
	})
}
