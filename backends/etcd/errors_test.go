package etcd

import (
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/internal/conformance"
	"github.com/confd/confd/internal/testserver"
)

func TestDeadNodesAreAllNamed(t *testing.T) {
	dead, hung := testserver.Addr(t), testserver.NewProxy(t, testserver.Addr(t))
	hung.BlackHole()
	b := open(t, at(dead, hung.Addr, "https://"+hung.Addr))
	b.silence = time.Second
	wantReadError(t, b, dead+": connection refused; check -node", "http://"+hung.Addr+": no answer", "https://"+hung.Addr+": no answer")
}

// A web server stands in for etcd 2, which answered gRPC as any HTTP/1 server does.
func TestServerIsNotEtcd(t *testing.T) {
	page := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>s3cret") })
	for name, c := range map[string]struct {
		handler    http.Handler
		tls, http2 bool
	}{
		"HTTP/1":          {handler: http.NotFoundHandler()},
		"HTTP/1 with TLS": {handler: http.NotFoundHandler(), tls: true},
		"HTTP/2 404":      {handler: http.NotFoundHandler(), tls: true, http2: true},
		"HTTP/2 200":      {handler: page, tls: true, http2: true},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewUnstartedServer(c.handler)
			server.EnableHTTP2, server.Config.ErrorLog = c.http2, log.New(io.Discard, "", 0)
			if c.tls {
				server.StartTLS()
			} else {
				server.Start()
			}
			defer server.Close()
			b := open(t, Config{Nodes: []string{server.URL}, Insecure: true})
			b.window = testserver.Patience // The failure must not wait for it.
			wantReadError(t, b, "v2 API is not supported", "-node")
		})
	}
}

func TestLibrariesLogNothing(t *testing.T) {
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^(TestDeadNodesAreAllNamed|TestServerIsNotEtcd)$")
	var stderr strings.Builder
	child.Stderr = &stderr
	stdout, err := child.Output()
	if err != nil || stderr.Len() > 0 || !strings.Contains(string(stdout), "PASS: TestServerIsNotEtcd") {
		t.Errorf("%v\nstdout: %s\nstderr: %s", err, stdout, stderr.String())
	}
}

func TestTLS(t *testing.T) {
	onEachVersion(t, cases{
		"client certificates": testClientCertificates,
		"renewed files":       testRenewedFiles,
		"server without TLS":  testServerWithoutTLS,
	})
}

func secure(node string, ca *testserver.CA, cert testserver.Cert) Config {
	return Config{Nodes: []string{node}, CAFile: ca.File, CertFile: cert.CertFile, KeyFile: cert.KeyFile}
}

// wantLasting checks for an error that trying again does not hold up, and that is no refusal.
func wantLasting(t *testing.T, c Config, words ...string) {
	t.Helper()
	b := open(t, c)
	b.window = testserver.Patience
	wantReadError(t, b, words...)
	if err := conformance.ReadError(t, b); errors.Is(err, backends.ErrRefused) {
		t.Errorf("this is marked as a refusal: %v", err)
	}
}

// wantRefusal puts a dead node beside the one that refuses.
func wantRefusal(t *testing.T, c Config, words ...string) {
	t.Helper()
	c.Nodes = append(c.Nodes, testserver.Addr(t))
	conformance.WantRefusal(t, conformance.ReadError(t, open(t, c)), append(words, c.Nodes...)...)
}

func testClientCertificates(t *testing.T, o options) {
	ca, stranger := testserver.NewCA(t), testserver.NewCA(t)
	o.CA, o.ClientCerts = ca, true
	e := testserver.StartEtcd(t, o)
	e.PutAll(values{"/app/a": "1", "/other/b": "2"})
	cert := ca.Issue(user)

	insecure := secure(e.URL, stranger, cert)
	insecure.Insecure = true
	for _, c := range []Config{secure(e.URL, ca, cert), secure(e.Addr, ca, cert), insecure} {
		wantState(t, read(t, open(t, c), "/app"), values{"/app/a": "1"})
	}
	wantLasting(t, secure(e.URL, stranger, cert), "TLS verification failed", "unknown authority", "-client-ca-keys")
	wantLasting(t, secure(strings.Replace(e.URL, "127.0.0.1", "localhost", 1), ca, cert), "TLS verification failed", "-node")
	wantRefusal(t, secure(e.URL, ca, testserver.Cert{}), "refused the TLS handshake", "-client-cert")
	wantRefusal(t, secure(e.URL, ca, stranger.Issue(user)), "refused the TLS handshake", "-client-cert")
	wantReadError(t, open(t, at(e.Addr)), "if it needs TLS", "https://")

	// With no password, the certificate names the user.
	e.AddUser(user, password)
	e.GrantPrefix(user, "/app/")
	b := open(t, secure(e.URL, ca, cert))
	wantState(t, read(t, b, "/app", "/other"), values{"/app/a": "1"}, "/other")
	f := followKeys(t, b, "/app")
	f.Await(values{"/app/a": "1"})
	e.Put("/app/a", "2")
	f.Await(values{"/app/a": "2"})
}

func testRenewedFiles(t *testing.T, o options) {
	ca, old := testserver.NewCA(t), testserver.NewCA(t)
	o.CA, o.ClientCerts = ca, true
	e := testserver.StartEtcd(t, o)
	e.Put("/app/a", "1")
	c := secure(e.URL, old, old.Issue(user))
	b := open(t, c)
	wantReadError(t, b, "TLS verification failed")

	renewed := ca.Issue(user)
	replace := func(path, with string) {
		if err := os.Rename(with, path); err != nil {
			t.Fatal(err)
		}
	}
	replace(c.CertFile, renewed.CertFile)
	wantReadError(t, b, "is not the PEM private key", "-client-key")
	replace(c.KeyFile, renewed.KeyFile)
	trusted, err := os.ReadFile(ca.File)
	if err == nil {
		err = os.WriteFile(c.CAFile, trusted, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	wantState(t, read(t, b, "/app"), values{"/app/a": "1"})
}

func testServerWithoutTLS(t *testing.T, o options) {
	e, ca := testserver.StartEtcd(t, o), testserver.NewCA(t)
	e.Put("/app/a", "1")
	wantState(t, read(t, open(t, secure(e.URL, ca, ca.Issue(user))), "/app"), values{"/app/a": "1"})
	wantReadError(t, open(t, secure(e.Addr, ca, ca.Issue(user))), "TLS", "an http:// address")
}
