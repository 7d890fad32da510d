package vault

import (
	"cmp"
	"crypto/rand"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/testserver"
)

type (
	values = map[string]string
	object = map[string]any
)

// TestMain hides the user's own Vault: its variables and ~/.vault-token.
func TestMain(m *testing.M) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "VAULT_") {
			os.Unsetenv(name)
		}
	}
	nowhere := filepath.Join(os.TempDir(), rand.Text())
	os.Setenv("HOME", nowhere)
	os.Setenv("USERPROFILE", nowhere)
	goleak.VerifyTestMain(m)
}

func open(t *testing.T, c Config) *backend {
	t.Helper()
	if c.Log == nil {
		c.Log = slog.New(slog.NewTextHandler(t.Output(), nil))
	}
	b, err := New(c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.(*backend).leases.stopJobs)
	return b.(*backend)
}

func asRoot(v *testserver.Vault) Config { return Config{Nodes: []string{v.URL}, Token: v.Token} }

// skip moves the backend's clock on, but not the server's.
func skip(b *backend, d time.Duration) {
	now := b.now
	b.now = func() time.Time { return now().Add(d) }
}

// show returns what each prefix shows when they are read together.
func show(t *testing.T, b *backend, prefixes ...string) ([]values, error) {
	var scopes []backends.Scope
	for _, prefix := range prefixes {
		scopes = append(scopes, backends.Scope{Keys: []string{prefix}})
	}
	readings, err := backends.NewFeed(b, b.log).Read(t.Context(), scopes)
	var all []values
	for _, r := range readings {
		if r.Err != nil {
			return nil, r.Err
		}
		all = append(all, maps.Collect(r.Keys.Prefixed("")))
	}
	return all, err
}

func keys(t *testing.T, b *backend, prefix string) values {
	t.Helper()
	got, err := show(t, b, prefix)
	if err != nil {
		t.Fatal(err)
	}
	return got[0]
}

func wantKeys(t *testing.T, b *backend, prefix string, want values) {
	t.Helper()
	if got := keys(t, b, prefix); !maps.Equal(got, want) {
		t.Errorf("%s shows %q, want %q", prefix, got, want)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("the error lacks %q: %v", part, err)
		}
	}
	if text := err.Error(); strings.Contains(text, "s3cret") || strings.Contains(text, "\n") {
		t.Errorf("the error shows a secret or has several lines: %q", text)
	}
}

// wantOutage wants a read of /app to fail as a whole.
func wantOutage(t *testing.T, b *backend, parts ...string) {
	t.Helper()
	_, err := b.Read(t.Context(), []string{"/app"})
	wantError(t, err, append(parts, "vault at "+b.nodes[0].String())...)
}

// wantFailed wants the read to work, but not for prefix.
func wantFailed(t *testing.T, b *backend, prefix string, parts ...string) {
	t.Helper()
	state, err := b.Read(t.Context(), []string{prefix})
	if err != nil || len(state.Pairs) > 0 {
		t.Fatalf("%s gave %d pairs and the error %v", prefix, len(state.Pairs), err)
	}
	wantError(t, state.Failed[prefix], append(parts, "vault at "+b.nodes[0].String())...)
}

// failure returns why prefix cannot be read, whether or not others can.
func failure(t *testing.T, b *backend, prefix string) error {
	state, err := b.Read(t.Context(), []string{prefix})
	return cmp.Or(err, state.Failed[prefix])
}

func wantValidFor(t *testing.T, b *backend, prefix string, want time.Duration) {
	t.Helper()
	state, err := b.Read(t.Context(), []string{prefix})
	if err != nil || state.ValidFor > want || state.ValidFor < want*9/10 {
		t.Errorf("ValidFor is %s (error %v), want just under %s", state.ValidFor, err, want)
	}
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	if path == "" {
		path = filepath.Join(t.TempDir(), "file")
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// policy writes a policy of rules such as "app/* read list", and returns its name.
func policy(v *testserver.Vault, name string, rules ...string) string {
	var text strings.Builder
	for _, rule := range rules {
		words := strings.Fields(rule)
		text.WriteString(`path "` + words[0] + `" { capabilities = ["` + strings.Join(words[1:], `","`) + "\"] }\n")
	}
	v.Do("PUT", "sys/policies/acl/"+name, object{"policy": text.String()})
	return name
}

// limited returns a backend whose token has the default policy and these rules.
func limited(t *testing.T, v *testserver.Vault, rules ...string) *backend {
	return open(t, Config{Nodes: []string{v.URL}, Token: newToken(v, object{"policies": []string{policy(v, "p", rules...)}})})
}

func field(answer object, outer, inner string) string { return answer[outer].(object)[inner].(string) }

func newToken(v *testserver.Vault, options object) string {
	return field(v.Do("POST", "auth/token/create", options), "auth", "client_token")
}

// appRole makes a role on a mount of the same name, and returns how to log in with it.
func appRole(v *testserver.Vault, name string, options object) Config {
	v.Do("POST", "sys/auth/"+name, object{"type": "approle"})
	role := "auth/" + name + "/role/r"
	v.Do("POST", role, options)
	return Config{
		Nodes: []string{v.URL}, AuthType: "app-role", AuthPath: name,
		RoleID:   field(v.Do("GET", role+"/role-id", nil), "data", "role_id"),
		SecretID: field(v.Do("POST", role+"/secret-id", nil), "data", "secret_id"),
	}
}

func serve(t *testing.T, handler http.HandlerFunc) []string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return []string{server.URL}
}

// relay passes requests on to a real server, and notes them, but for those that ask for a further page.
type relay struct {
	nodes []string

	mu    sync.Mutex
	paths []string
	token string
}

// newRelay lets intercept, which may be nil, change a request or answer it.
func newRelay(t *testing.T, v *testserver.Vault, intercept func(http.ResponseWriter, *http.Request) (answered bool)) *relay {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: v.Addr})
	proxy.Transport = &http.Transport{DisableKeepAlives: true}
	r := &relay{}
	r.nodes = serve(t, func(w http.ResponseWriter, request *http.Request) {
		r.mu.Lock()
		if r.token = request.Header.Get("X-Vault-Token"); !request.URL.Query().Has("after") {
			r.paths = append(r.paths, request.URL.Path)
		}
		r.mu.Unlock()
		if intercept == nil || !intercept(w, request) {
			proxy.ServeHTTP(w, request)
		}
	})
	return r
}

func (r *relay) lastToken() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.token
}

func (r *relay) wantCount(t *testing.T, suffix string, want int) {
	t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	got := 0
	for _, path := range r.paths {
		if strings.HasSuffix(path, suffix) {
			got++
		}
	}
	if got != want {
		t.Errorf("%d requests for %s, want %d", got, suffix, want)
	}
}
