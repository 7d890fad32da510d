package vault

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/confd/confd/internal/testserver"
)

func TestBadSettings(t *testing.T) {
	for want, c := range map[string]Config{
		"-scheme":                      {Scheme: "ftp"},
		`-node "ftp://a"`:              {Nodes: []string{"ftp://a"}},
		`-node "a:99999"`:              {Nodes: []string{"a:99999"}},
		"-node holds a user name":      {Nodes: []string{"https://u:s3cret,x@a"}},
		"did you mean app-role?":       {AuthType: "app_role"},
		"use one of token, app-role":   {AuthType: "s3cret"},
		"set -auth-type":               {RoleID: "s3cret"},
		"app-role needs -role-id":      {AuthType: "app-role"},
		"userpass needs -username and": {AuthType: "userpass", Username: "bo"},
		"kubernetes needs -role-id":    {AuthType: "kubernetes"},
		"jwt needs":                    {AuthType: "jwt", RoleID: "r"},
		"cert needs -client-cert":      {AuthType: "cert"},
		"github needs -auth-token":     {AuthType: "github"},
		"app-id needs -app-id":         {AuthType: "app-id", UserID: "s3cret"},
		"check -client-ca-keys":        {CAFile: filepath.Join(t.TempDir(), "none")},
	} {
		_, err := New(c)
		wantError(t, err, "vault: ", want)
	}
}

func TestAddresses(t *testing.T) {
	for text, want := range (values{
		"": "http://127.0.0.1:8200", "a, b:1": "http://a:8200 http://b:1", "[::1]": "http://[::1]:8200",
		"HTTPS://a/": "https://a", "https://a:1/vault": "https://a:1/vault", "unix:///run/a": "unix:///run/a",
	}) {
		if got, err := parseNodes(Config{Nodes: []string{text}}, nil); fmt.Sprint(got) != "["+want+"]" {
			t.Errorf("%q gives %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestFaults(t *testing.T) {
	t.Parallel()
	v, app := startApp(t, nil)
	with := func(nodes ...string) *backend { return open(t, Config{Nodes: nodes, Token: v.Token}) }
	silent := testserver.NewProxy(t, v.Addr)
	silent.BlackHole()

	t.Run("nothing listens", func(t *testing.T) {
		wantOutage(t, with(testserver.Addr(t)), "refused", "-node")
	})
	t.Run("silence", func(t *testing.T) {
		b := with(silent.Addr)
		if b.timeout >= 10*time.Second {
			t.Errorf("a dead server takes %s to notice", b.timeout)
		}
		b.timeout = 200 * time.Millisecond
		var readers sync.WaitGroup
		for range 3 {
			readers.Go(func() { wantOutage(t, b, "no answer for", "-node") })
		}
		readers.Wait()
	})
	t.Run("failover", func(t *testing.T) {
		wantKeys(t, with(testserver.Addr(t), silent.Addr, v.Addr), "/app", app)
	})
	t.Run("sealed", func(t *testing.T) {
		defer v.Seal()()
		wantOutage(t, with(v.Addr), "sealed")
		wantOutage(t, with(v.Addr, testserver.Addr(t)), "sealed", "refused")
	})
	t.Run("a standby redirects", func(t *testing.T) {
		standby := serve(t, func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, v.URL+r.URL.RequestURI(), http.StatusTemporaryRedirect)
		})
		wantKeys(t, with(standby...), "/app", app)
	})
	t.Run("socket", func(t *testing.T) {
		socket := filepath.Join(t.TempDir(), "s")
		listener, err := net.Listen("unix", socket)
		if err != nil {
			t.Fatal(err)
		}
		proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: v.Addr})
		proxy.Transport = &http.Transport{DisableKeepAlives: true}
		server := &http.Server{Handler: proxy}
		var running sync.WaitGroup
		running.Go(func() { _ = server.Serve(listener) }) // It ends with Close.
		defer running.Wait()
		defer server.Close()
		wantKeys(t, with("unix://"+socket), "/app", app)
	})

	// answering has a proxy answer for one path, so many times.
	answering := func(path string, times int32, status int, body string) *backend {
		var count atomic.Int32
		return with(newRelay(t, v, func(w http.ResponseWriter, r *http.Request) bool {
			if r.URL.Path != path || count.Add(1) > times {
				return false
			}
			w.WriteHeader(status)
			fmt.Fprint(w, body)
			return true
		}).nodes...)
	}
	t.Run("answers that are not data", func(t *testing.T) {
		for _, path := range []string{"/v1/auth/token/lookup-self", "/v1/" + mountsPath + "/app", "/v1/app", "/v1/app/a"} {
			for _, status := range []int{200, 403, 404, 502} {
				for _, body := range []string{"", "<html>s3cret", `{"message":"s3cret"}`, `{"data":{"value":"s3cret`} {
					wantOutage(t, answering(path, 9, status, body), "not from Vault", "-node")
				}
			}
		}
		wantFailed(t, answering("/v1/app/a", 9, 500, `{"errors":["internal error"]}`), "/app", "internal error")
		wantFailed(t, answering("/v1/app", 9, 200, `{"data":{"keys":["/"]}}`), "/app", "no path can reach")
	})
	t.Run("throttled", func(t *testing.T) {
		var readers sync.WaitGroup
		for _, status := range []int{429, 412} {
			readers.Go(func() { wantKeys(t, answering("/v1/app/a", 1, status, `{"errors":["later"]}`), "/app", app) })
		}
		readers.Wait()
		_, err := parseReply(429, []byte(`{"errors":["rate limit quota exceeded"]}`))
		wantError(t, err, "VAULT_RATE_LIMIT")
	})
}

func TestAStandbyThatCannotForward(t *testing.T) {
	t.Parallel()
	v, app := startApp(t, nil)
	for name, fail := range map[string]http.HandlerFunc{
		"no active node": func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusInternalServerError)
			fmt.Fprint(w, `{"errors":["local node not active but active cluster node not found"]}`)
		},
		"redirect to a dead node": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "http://"+testserver.Addr(t), http.StatusTemporaryRedirect)
		},
		"silence": func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
	} {
		for _, admitted := range []bool{true, false} {
			if name == "silence" && !admitted {
				continue
			}
			standby := serve(t, func(w http.ResponseWriter, r *http.Request) {
				if strings.HasSuffix(r.URL.Path, "/sys/health") {
					fmt.Fprintf(w, `{"sealed": false, "standby": %t}`, admitted)
				} else {
					fail(w, r)
				}
			})
			wantKeys(t, open(t, Config{Nodes: append(standby, v.URL), Token: v.Token}), "/app", app)
			if name != "silence" {
				wantKind(t, failure(t, open(t, Config{Nodes: standby}), "/app"), nil, "-node")
			}
		}
	}
}
