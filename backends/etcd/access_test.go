package etcd

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/confd/confd/backends/internal/conformance"
	"github.com/confd/confd/internal/testserver"
)

func TestAccess(t *testing.T) {
	onEachVersion(t, cases{
		"passwords":         testPasswords,
		"partial grants":    testPartialGrants,
		"grant on one key":  testGrantOnOneKey,
		"changing grants":   testChangingGrants,
		"expired token":     testExpiredToken,
		"expired JWT token": testExpiredJWT,
	})
}

func testPasswords(t *testing.T, o options) {
	e := testserver.StartEtcd(t, o)
	e.Put("/app/a", "1")
	b := open(t, withLogin(at(e.Addr)))
	wantState(t, read(t, b, "/app"), values{"/app/a": "1"})

	e.AddUser(user, password)
	e.GrantPrefix(user, "/app")
	wantState(t, read(t, b, "/app"), values{"/app/a": "1"})
	wantRefusal(t, at(e.Addr), "requires a login; give -username and -password")
	wantRefusal(t, Config{Nodes: []string{e.Addr}, Username: user, Password: "s3cret-typo"}, "wrong user name or password", "-password")

	fromFile := Config{Nodes: []string{e.Addr}, Username: user, PasswordFile: filepath.Join(t.TempDir(), "password")}
	wantLasting(t, fromFile, "-password-file")
	b = open(t, fromFile)
	if err := os.WriteFile(fromFile.PasswordFile, []byte(password+"\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	wantState(t, read(t, b, "/app"), values{"/app/a": "1"})
}

func testPartialGrants(t *testing.T, o options) {
	e := startGranted(t, o, "/app/", "/empty/", "/team/ours/")
	e.GrantKey(user, "/team")
	e.PutAll(values{"/app/a": "1", "/secret/b": "s3cret", "/team": "2", "/team/ours/c": "3", "/team/theirs/d": "s3cret"})
	b := open(t, withLogin(at(e.Addr)))
	wantState(t, read(t, b, "/app", "/empty"), values{"/app/a": "1"})
	wantState(t, read(t, b, "/absent", "/secret"), values{}, "/absent", "/secret")

	prefixes := []string{"/", "/app", "/secret", "/team", "/team/ours"}
	failed := []string{"/", "/secret", "/team"}
	want := values{"/app/a": "1", "/team": "2", "/team/ours/c": "3"}
	wantState(t, read(t, b, prefixes...), want, failed...)
	r := record(t, b, prefixes...)
	r.await(want, failed...)
	e.PutAll(values{"/app/a": "4", "/secret/b": "5", "/team/ours/c": "6"})
	r.await(values{"/app/a": "4", "/team": "2", "/team/ours/c": "6"}, failed...)
}

func testGrantOnOneKey(t *testing.T, o options) {
	e := startGranted(t, o)
	e.GrantKey(user, "/app/name")
	r := record(t, open(t, withLogin(at(e.Addr))), "/app/name")
	r.await(values{}, "/app/name")
	for _, value := range []string{"shop", "mall"} {
		e.Put("/app/name", value)
		r.await(values{"/app/name": value})
	}
	e.Delete("/app/name")
	states, replaced := r.await(values{}, "/app/name")
	if len(states) != 4 || replaced != 3 {
		t.Errorf("%d of the states %v were read whole, want all but the change of value", replaced, states)
	}
}

func testChangingGrants(t *testing.T, o options) {
	e := startGranted(t, o)
	e.Put("/app/a", "1")
	b := open(t, withLogin(at(e.Addr)))
	r := record(t, b, "/app")
	r.await(values{}, "/app")
	f := followKeys(t, b, "/app")
	e.GrantPrefix(user, "/app/")
	f.Await(values{"/app/a": "1"})

	r = record(t, b, "/app")
	r.await(values{"/app/a": "1"})
	e.Do(func(ctx context.Context, c *clientv3.Client) error {
		_, err := c.UserRevokeRole(ctx, user, user)
		return err
	})
	conformance.WantRefusal(t, r.ended(), "permission denied")
	wantState(t, read(t, b, "/app"), values{}, "/app")
	f.Unchanged()
}

func testExpiredToken(t *testing.T, o options) {
	o.Flags = []string{"--auth-token-ttl=2"}
	testExpiry(t, o)
}

func testExpiredJWT(t *testing.T, o options) {
	key := testserver.NewCA(t).Issue("jwt")
	o.Flags = []string{"--auth-token=jwt,sign-method=ES256,ttl=3s,pub-key=" + key.CertFile + ",priv-key=" + key.KeyFile}
	testExpiry(t, o)
}

func testExpiry(t *testing.T, o options) {
	e := startGranted(t, o, "/app/", "/other/")
	e.Put("/app/a", "1")
	watching := open(t, withLogin(at(e.Addr)))
	watching.probe = time.Hour // Probes would keep a simple token alive.
	f := followKeys(t, watching, "/app", "/other")
	f.Await(values{"/app/a": "1"})

	p := testserver.NewProxy(t, e.Addr)
	b := open(t, withLogin(at(p.Addr)))
	b.window, b.reuse = testserver.Patience, testserver.Patience
	read(t, b, "/app")
	awaitExpiry(t, b.idle.Load())

	e.Put("/app/a", "2")
	f.Await(values{"/app/a": "2"})
	wantState(t, read(t, b, "/app"), values{"/app/a": "2"})
	if p.Connections() != 1 {
		t.Errorf("a new token took %d connections", p.Connections())
	}
}

// awaitExpiry looks seldom, since each use renews a simple token.
func awaitExpiry(t *testing.T, s *session) {
	testserver.Eventually(t, func() error {
		time.Sleep(4 * time.Second)
		if _, err := s.kv.Get(s.outgoing(t.Context()), "/app/a"); !errors.Is(err, rpctypes.ErrInvalidAuthToken) {
			return errors.Join(errors.New("the token has not expired"), err)
		}
		return nil
	})
}
