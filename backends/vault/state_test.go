package vault

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/testserver"
)

// wantKind wants err to be of that kind and no other. A nil kind is a plain failure.
func wantKind(t *testing.T, err, kind error, parts ...string) {
	t.Helper()
	wantError(t, err, parts...)
	for _, known := range []error{backends.ErrRefused, backends.ErrOutOfRange, backends.ErrUnknownGroup} {
		if errors.Is(err, known) != errors.Is(kind, known) {
			t.Errorf("%v: is %q: %t", err, known, errors.Is(err, known))
		}
	}
}

func TestKindsOfFailure(t *testing.T) {
	t.Parallel()
	v, _ := startApp(t, nil)
	nodes := []string{v.URL}
	login := appRole(v, "approle", object{})
	login.SecretID = "s3cret"
	v.Do("POST", "sys/auth/userpass", object{"type": "userpass"})

	ca := testserver.NewCA(t)
	strict := httptest.NewUnstartedServer(http.NotFoundHandler())
	strict.TLS = ca.Config("vault")
	strict.TLS.ClientAuth = tls.RequireAndVerifyClientCert
	strict.StartTLS()
	defer strict.Close()
	for name, c := range map[string]Config{
		"token": {Nodes: nodes, Token: "s3cret"}, "no token": {Nodes: nodes}, "login": login,
		"password":    {Nodes: nodes, AuthType: "userpass", Username: "bo", Password: "s3cret"},
		"second node": {Nodes: []string{testserver.Addr(t), v.URL}, Token: "s3cret"},
	} {
		t.Run(name, func(t *testing.T) { wantKind(t, failure(t, open(t, c), "/app"), backends.ErrRefused) })
	}
	t.Run("certificate", func(t *testing.T) {
		b := open(t, Config{Nodes: []string{strict.URL}, CAFile: ca.File, Token: v.Token})
		testserver.Eventually(t, func() error { // the connection may close before the alert is read
			if err := failure(t, b, "/app"); !errors.Is(err, backends.ErrRefused) {
				return fmt.Errorf("not a refusal: %w", err)
			}
			return nil
		})
		wantKind(t, failure(t, open(t, Config{Nodes: []string{strict.URL}, Token: v.Token}), "/app"), nil, "-client-ca-keys")
	})
	wantKind(t, failure(t, limited(t, v, "app/* list"), "/app"), backends.ErrRefused, "permission denied")

	root := open(t, asRoot(v))
	wantKind(t, failure(t, root, "/none/x"), backends.ErrOutOfRange, "no such mount")
	wantKind(t, failure(t, limited(t, v, "none/* read list"), "/none"), backends.ErrOutOfRange, "no such mount")
	for _, prefix := range []string{"/none", "/app", "/"} {
		wantKind(t, failure(t, limited(t, v, "other/* read"), prefix), backends.ErrRefused, `"sources"`, `"mount"`)
	}

	wantKind(t, failure(t, open(t, Config{Nodes: []string{testserver.Addr(t)}, Token: v.Token}), "/app"), nil)
	defer v.Seal()()
	wantKind(t, failure(t, root, "/app"), nil, "sealed")
	wantKind(t, failure(t, open(t, login), "/app"), nil, "sealed")
}

func TestHistory(t *testing.T) {
	t.Parallel()
	v, app := startApp(t, nil)
	other, _ := startApp(t, nil)
	history := func(b *backend, prefix string) backends.History {
		t.Helper()
		state, err := b.Read(t.Context(), []string{prefix})
		if err != nil {
			t.Fatal(err)
		}
		for _, pair := range state.Pairs {
			if !state.Secret(pair.Key) {
				t.Errorf("%q is no secret", pair.Key)
			}
		}
		return state.History
	}
	root := open(t, asRoot(v))
	first := history(root, "/app")
	if history(open(t, asRoot(other)), "/app").Follows(first) {
		t.Error("another cluster has the same history")
	}

	var hidden atomic.Int32
	b := open(t, Config{Token: newToken(v, object{"policies": []string{"app"}}), Nodes: newRelay(t, v, func(w http.ResponseWriter, r *http.Request) bool {
		hide := (r.URL.Path == "/v1/sys/health" || r.URL.Path == "/v1/sys/seal-status") && hidden.Add(-1) >= 0
		if hide {
			w.WriteHeader(http.StatusBadGateway)
		}
		return hide
	}).nodes})
	for failures := range int32(2) {
		if hidden.Store(failures + 1); history(b, "/secret") != first {
			t.Errorf("%d failed requests change the history", failures+1)
		}
	}

	v.Delete("/app/a")
	if wantKeys(t, root, "/app", values{}); history(root, "/app") != first {
		t.Error("a delete changes the history")
	}

	v.PutAll(app)
	wantKeys(t, root, "/app", app)
	keys(t, root, "/")
	v.Do("DELETE", "sys/mounts/app", nil)
	wantKind(t, failure(t, root, "/app"), nil, "the mount /app is gone")
	v.Mount("app", 2)
	for range 2 {
		wantKind(t, failure(t, root, "/app"), backends.ErrUnknownGroup, "disabled and enabled again", "allow_empty")
	}
	wantKind(t, failure(t, root, "/"), nil, "disabled and enabled again")
	v.PutAll(app)
	wantKeys(t, root, "/app", app)
	v.Delete("/app/a")
	wantKeys(t, root, "/app", values{})
}
