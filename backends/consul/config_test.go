package consul

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/confd/confd/backends/internal/conformance"
	"github.com/confd/confd/internal/testserver"
)

func TestNodes(t *testing.T) {
	for want, c := range map[string]Config{
		"[http://127.0.0.1:8500]":               {},
		"[http://a:8500 http://[::1]:1]":        at("a, [::1]:1", "a:8500"),
		"[https://a/consul unix:///run/c.sock]": at("HTTPS://a/consul/", "unix:///run/c.sock"),
		"[https://a:1 https://b:2]":             {Nodes: []string{"a:1", "http://b:2"}, Scheme: "https"},
	} {
		if got := fmt.Sprint(open(t, c).nodes); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestSettingsThatDoNothing(t *testing.T) {
	for want, c := range map[string]Config{"not encrypted": {Insecure: true}, "without -username": {Password: "s3cret"}} {
		var log strings.Builder
		c.Log = slog.New(slog.NewTextHandler(&log, nil))
		if b := open(t, c); b.nodes[0].TLS || b.password.Given() || !strings.Contains(log.String(), want) {
			t.Errorf("got %s and the log %q, want plain HTTP, no password and %q", b.nodes, &log, want)
		}
	}
}

func TestBadSettings(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	for want, c := range map[string]Config{
		`-node "a:b"`:      at("a:b"),
		`-node "a:70000"`:  at("a:70000"),
		`-node "ftp://a"`:  at("ftp://a"),
		"holds a query":    at("http://a?token=s3cret"),
		"/v1/kv\" is not":  at("http://a/v1/kv"),
		"-node holds":      at("http://me:s3cret,x@a"),
		"-scheme":          {Scheme: "ftp"},
		"-password-file":   {Username: "me", PasswordFile: missing},
		"-auth-token-file": {TokenFile: missing},
		"one line":         {Token: "s3cret\nmore"},
		"-client-ca-keys":  {CAFile: missing},
	} {
		_, err := New(c)
		conformance.WantError(t, err, want)
	}
	t.Setenv("CONSUL_HTTP_SSL", "perhaps")
	_, err := New(Config{})
	conformance.WantError(t, err, "CONSUL_HTTP_SSL")
}

func TestTLSAndVariables(t *testing.T) {
	ca, stranger := testserver.NewCA(t), testserver.NewCA(t)
	c := testserver.StartConsul(t, testserver.ConsulOptions{CA: ca, ACL: true})
	app, cert := values{"/app/a": "1"}, ca.Issue("confd")
	c.PutAll(app)
	token, _ := c.NewToken(grant("read", "app/"))
	with := func(caFile string, cert testserver.Cert) *backend {
		return open(t, Config{Nodes: []string{"https://" + c.TLSAddr}, Token: token, CAFile: caFile, CertFile: cert.CertFile, KeyFile: cert.KeyFile})
	}
	conformance.WantKeys(t, conformance.Read(t, with(ca.File, cert), "/app")[0], app)
	conformance.WantError(t, conformance.ReadError(t, with(stranger.File, cert)), c.TLSAddr, "-client-ca-keys")
	conformance.WantError(t, conformance.ReadError(t, with(ca.File, testserver.Cert{})), c.TLSAddr, "-client-cert")
	conformance.WantError(t, conformance.ReadError(t, open(t, at(c.TLSAddr))), c.TLSAddr, "-node")

	renewed, right := stranger.Issue("confd"), ca.Issue("confd")
	b := with(ca.File, renewed)
	conformance.WantError(t, conformance.ReadError(t, b), "-client-cert")
	must(t, os.Rename(right.CertFile, renewed.CertFile))
	must(t, os.Rename(right.KeyFile, renewed.KeyFile))
	conformance.WantKeys(t, conformance.Read(t, b, "/app")[0], app)

	for name, value := range (values{
		"CONSUL_HTTP_ADDR": c.TLSAddr, "CONSUL_HTTP_SSL": "true", "CONSUL_HTTP_TOKEN": token,
		"CONSUL_CAPATH": filepath.Dir(ca.File), "CONSUL_CLIENT_CERT": cert.CertFile, "CONSUL_CLIENT_KEY": cert.KeyFile,
	}) {
		t.Setenv(name, value)
	}
	conformance.WantKeys(t, conformance.Read(t, open(t, Config{}), "/app")[0], app)
	t.Setenv("CONSUL_CACERT", stranger.File)
	conformance.WantError(t, conformance.ReadError(t, open(t, Config{})), "TLS verification failed")
	t.Setenv("CONSUL_HTTP_SSL_VERIFY", "false")
	conformance.WantKeys(t, conformance.Read(t, open(t, Config{}), "/app")[0], app)
	t.Setenv("CONSUL_HTTP_TOKEN_FILE", write(t, filepath.Join(t.TempDir(), "token"), "s3cret"))
	conformance.WantError(t, conformance.ReadError(t, open(t, Config{})), "does not recognize the token")
	conformance.WantKeys(t, conformance.Read(t, open(t, Config{Token: token}), "/app")[0], app)

	t.Setenv("CONSUL_HTTP_AUTH", "me:a:b")
	if b := open(t, Config{}); b.username != "me" || b.password.Text != "a:b" {
		t.Errorf("CONSUL_HTTP_AUTH gave %q and %q", b.username, b.password.Text)
	}
}
