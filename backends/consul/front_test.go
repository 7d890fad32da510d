package consul

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/confd/confd/backends/internal/conformance"
	"github.com/confd/confd/internal/testserver"
)

// redirector sends every request on to the same path at target. It has yet to be started.
func redirector(t *testing.T, target string) *httptest.Server {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, target+r.RequestURI, http.StatusTemporaryRedirect)
	}))
	t.Cleanup(server.Close)
	return server
}

func redirectTo(t *testing.T, target string) string {
	server := redirector(t, target)
	server.Start()
	return server.URL
}

// elsewhere spells an address on loopback as that of another host.
func elsewhere(address string) string { return strings.Replace(address, "127.0.0.1", "localhost", 1) }

func TestRedirects(t *testing.T) {
	t.Parallel()
	c := testserver.StartConsul(t, testserver.ConsulOptions{ACL: true})
	token, _ := c.NewToken(grant("read", "app/"))
	want := values{"/app/a": "1"}
	c.PutAll(want)
	var tokens, passwords atomic.Int64
	count := func(_ http.ResponseWriter, r *http.Request) bool {
		tokens.Add(int64(len(r.Header.Values(tokenHeader))))
		passwords.Add(int64(len(r.Header.Values("Authorization"))))
		return true
	}
	plain, secure, noACLs := front(t, c, count), front(t, c, count), front(t, start(t), count)
	plain.Start()
	secure.StartTLS()
	noACLs.Start()
	with := func(nodes ...string) *backend {
		return open(t, Config{Nodes: nodes, Token: token, Insecure: true, Username: "confd", Password: "s3cret"})
	}

	conformance.WantRefusal(t, conformance.ReadError(t, with(redirectTo(t, elsewhere(plain.URL)))), "does not get the token", "-node")
	conformance.WantKeys(t, conformance.Read(t, with(redirectTo(t, elsewhere(noACLs.URL))), "/app")[0], want)
	downgrade := redirector(t, plain.URL)
	downgrade.StartTLS()
	conformance.WantError(t, conformance.ReadError(t, with(downgrade.URL)), "from TLS to "+plain.URL)
	if tokens.Load() > 0 {
		t.Error("the token went to another host, or from TLS, in the clear")
	}
	conformance.WantKeys(t, conformance.Read(t, with(redirectTo(t, elsewhere(secure.URL))), "/app")[0], want)
	if passwords.Load() > 0 {
		t.Error("the password went to another host")
	}
	conformance.WantKeys(t, conformance.Read(t, with(redirectTo(t, elsewhere(plain.URL)), elsewhere(testserver.Addr(t))), "/app")[0], want)
	conformance.WantError(t, conformance.ReadError(t, with(redirectTo(t, ""))), "loop")

	f := conformance.Follow(t, with(redirectTo(t, plain.URL)), scope("/app"))
	f.Await(want)
	c.PutAll(values{"/app/a": "2"})
	f.Await(values{"/app/a": "2"})
}

func TestNoQueryOutlastsAProxy(t *testing.T) {
	t.Parallel()
	waits := make(chan string, 1)
	server := front(t, start(t), func(_ http.ResponseWriter, r *http.Request) bool {
		if r.URL.Query().Has("index") {
			select {
			case waits <- r.URL.Query().Get("wait"):
			default:
			}
		}
		return true
	})
	server.Start()
	conformance.Follow(t, open(t, at(server.URL)), scope("/app"))
	if wait, err := time.ParseDuration(<-waits); err != nil || wait+wait/16 >= time.Minute {
		t.Errorf("a query may block for %s and a sixteenth (error %v)", wait, err)
	}
}

// The proxy stands in for Consul 1.21.5, whose rule for names is the strictest, and for later ones.
func TestValidatedNames(t *testing.T) {
	t.Parallel()
	c := start(t)
	c.PutAll(values{"/app/a:b": "2", "/db/x": "3"})
	allowed := regexp.MustCompile(`^[\w,./?&=-]*$`)
	server := front(t, c, func(w http.ResponseWriter, r *http.Request) bool {
		name := strings.TrimPrefix(r.URL.Path, "/v1/kv/")
		if !allowed.MatchString(name) || strings.Contains(name, "..") {
			w.WriteHeader(http.StatusInternalServerError)
			fmt.Fprint(w, "invalid key name")
			return false
		}
		return true
	})
	server.Start()
	b := open(t, at(server.URL))
	app := values{"/app/a": "1", "/app/a:b": "2"}
	r := conformance.Read(t, b, "/a b", "/app", "/db", "/")
	conformance.WantError(t, r[0].Err, `does not accept the name "/a b"`)
	conformance.WantKeys(t, r[1], app)
	conformance.WantKeys(t, r[2], values{"/db/x": "3"})
	must(t, r[3].Err)

	f := conformance.Follow(t, b, scope("/app"), scope("/db"))
	f.Await(app)
	c.Delete("/db/x")
	f.Await(app, values{})

	// Every version refuses what cannot be printed.
	r = conformance.Read(t, open(t, at(c.Addr)), "/a\x01", "/app")
	conformance.WantError(t, r[0].Err, "does not accept the name")
	conformance.WantKeys(t, r[1], app)
}
