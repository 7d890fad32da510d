package e2e

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/confd/confd/internal/testserver"
	"github.com/confd/confd/resource/status"
)

// pkiSite has the resources cert and key for one request, and a reload that keeps a copy of both files.
type pkiSite struct {
	*site
	vault *testserver.Vault
}

const copyPair = "reload_cmd = 'cat out/*.crt out/*.key >>reloads; echo END >>reloads'"

func newPKISite(t *testing.T, ttl, certKeys, keyKeys string) pkiSite {
	vault := testserver.StartVault(t, testserver.VaultOptions{})
	vault.PKI()
	s := pkiSite{newSite(t, map[string]string{
		"conf.d/cert.toml": "[template]\nsrc = 'cert'\ndest = 'out/web.crt'\n" + certKeys,
		"conf.d/key.toml":  "[template]\nsrc = 'key'\ndest = 'out/web.key'\n" + keyKeys,
	}), vault}
	s.request(`"common_name=web.example.com" "ttl=` + ttl + `"`)
	s.env = append(s.env, "CONFD_BACKEND=vault", "VAULT_ADDR="+vault.URL, "VAULT_TOKEN="+vault.Token)
	return s
}

func (s pkiSite) request(args string) {
	s.write("templates/cert", `{{with pkiCert "pki/issue/web" `+args+`}}{{.Cert}}{{.CA}}{{end}}`)
	s.write("templates/key", `{{with pkiCert "pki/issue/web" `+args+`}}{{.Key}}{{end}}`)
}

// pair returns the certificate in out/NAME.crt, or an error unless out/NAME.key is its key.
func (s pkiSite) pair(name string) (*x509.Certificate, error) {
	pair, err := tls.LoadX509KeyPair(s.path("out/"+name+".crt"), s.path("out/"+name+".key"))
	return pair.Leaf, err
}

func (s pkiSite) awaitPair(name string, not *x509.Certificate) (cert *x509.Certificate) {
	s.t.Helper()
	testserver.Eventually(s.t, func() (err error) {
		if cert, err = s.pair(name); err == nil && cert.Equal(not) {
			err = errors.New("the certificate is the old one")
		}
		return err
	})
	return cert
}

// reloads counts them, and wants each to have seen as many keys as certificates, all of which match.
func (s pkiSite) reloads() int {
	s.t.Helper()
	seen := strings.Split(s.read("reloads"), "\nEND\n")
	for _, files := range seen[:len(seen)-1] {
		at := strings.Index(files, "-----BEGIN EC PRIVATE KEY")
		if at < 0 {
			s.t.Fatalf("a reload has seen no key:\n%s", files)
		}
		// Each certificate is followed by the CA's.
		certs, keys := strings.SplitAfter(files[:at], "-----END CERTIFICATE-----\n"), strings.SplitAfter(files[at:]+"\n", "-----END EC PRIVATE KEY-----\n")
		must(s.t, equal("the number of keys at a reload", len(keys)-1, len(certs)/2))
		for i, key := range keys[:len(keys)-1] {
			_, err := tls.X509KeyPair([]byte(certs[2*i]), []byte(key))
			must(s.t, err)
		}
	}
	return len(seen) - 1
}

func TestNginxServesThroughTenRotations(t *testing.T) {
	t.Parallel()
	vault, nginx := testserver.StartVault(t, testserver.VaultOptions{}), testserver.NewNginx(t)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(vault.PKI()))
	s := newExample(t, "certificate", func(text string) string { return strings.ReplaceAll(nginx.Localize(text), "ttl=24h", "ttl=9s") })
	s.prependPath(nginx.Bin)
	flags := []string{"-backend", "vault", "-node", vault.URL, "-auth-token", vault.Token}
	s.once(0, append(flags, "-sync-only")...)
	nginx.Start()
	confd := s.start(append(flags, "-watch")...)

	var mu sync.Mutex
	serials, handshakes := map[string]bool{}, 0
	load, end := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer end()
	// The handshake proves that the key matches. The dates are left out, since a busy machine can stall for longer than these certificates last.
	verify := func(c tls.ConnectionState) error {
		_, err := c.PeerCertificates[0].Verify(x509.VerifyOptions{Roots: roots, DNSName: "web.example.com", CurrentTime: c.PeerCertificates[0].NotAfter})
		return err
	}
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true, VerifyConnection: verify}}}
	for range 2 {
		clients.Go(func() {
			for load.Err() == nil {
				response, err := client.Get("https://" + nginx.TLSAddr)
				if err != nil {
					t.Error(err)
					return
				}
				response.Body.Close()
				mu.Lock()
				serials[response.TLS.PeerCertificates[0].SerialNumber.String()], handshakes = true, handshakes+1
				mu.Unlock()
				time.Sleep(5 * time.Millisecond) // leaves the other tests a core
			}
		})
	}
	served := func() int {
		mu.Lock()
		defer mu.Unlock()
		return len(serials)
	}
	for want := 2; want <= 11 && !t.Failed(); want++ {
		confd.Await(func() error { return equal("that another certificate is served", served() >= want, true) })
	}
	must(t, equal("the number of issues", vault.Issued(), 11))
	stop(t, confd)
	must(t, equal("the number of reloads", strings.Count(confd.Log(), "Reloaded"), 10))
	must(t, equal("the renewals in the log", strings.Count(confd.Log(), "web.key has been updated (renewal)"), 10))
	end()
	clients.Wait()
	t.Logf("%d handshakes", handshakes)
}

func TestACertificateIsIssuedOnlyWhenNeeded(t *testing.T) {
	t.Parallel()
	s := newPKISite(t, "1h", copyPair, copyPair+"\ncheck_cmd = 'cat {{.src}}'")
	db := s.vault.StartDatabase("database")
	db.Role("app", "1h", "2h")
	s.write("conf.d/db.toml", "[template]\nsrc = 'db'\ndest = 'db'\nkeys = ['/database/creds/app']")
	s.write("templates/db", `{{getv "/database/creds/app/password"}}`)

	s.run("validate", 0)
	s.run("diff", 1, "+# confd placeholder, not issued by Vault", "+CONFD-PLACEHOLDER-NOT-FROM-VAULT")
	s.run("render key", 0, "# confd placeholder")
	s.run("render db", 0, "CONFD-PLACEHOLDER")
	s.run("render templates/cert", 0, "# confd placeholder")
	s.run("keys -values /database/creds/app", 0, "CONFD-PLACEHOLDER")
	s.once(0, "-noop")
	noop := s.start("-watch", "-noop")
	awaitLog(noop, "out/web.key will not be modified")
	stop(t, noop)
	must(t, equal("the issues of commands that look", s.vault.Issued(), 0))
	must(t, equal("the users that they have made", db.Users("app"), 0))
	s.wantOnly(s.state)
	must(t, os.Remove(s.path("conf.d/db.toml")))

	log := s.once(0, "-log-level", "debug")
	first := s.awaitPair("web", nil)
	must(t, contains(log, "***"))
	must(t, equal("that the log has the key", strings.Contains(log, strings.Split(s.read("out/web.key"), "\n")[1]), false))
	kept, _ := filepath.Glob(s.state + "/*/certificates/*")
	must(t, equal("the number of kept files", len(kept), 1))
	for file, want := range map[string]os.FileMode{"out/web.crt": 0o644, "out/web.key": 0o600, kept[0]: 0o600} {
		info, err := os.Stat(s.path(file))
		must(t, err)
		must(t, equal("the mode of "+file, info.Mode(), want))
	}

	// Nothing but the kept file is needed, whatever the order of the arguments.
	unseal := s.vault.Seal()
	s.request(`"ttl=1h" "common_name=web.example.com"`)
	s.run("diff", 0)
	s.run("render cert", 0, s.read("out/web.crt"))
	must(t, os.RemoveAll(s.path("out")))
	s.once(0)
	must(t, equal("that it is the same", s.awaitPair("web", nil).Equal(first), true))
	unseal()
	confd := s.start("-watch")
	s.run("status -wait 1m", 0, "expires in 59m")
	must(t, equal("the number of issues", s.vault.Issued(), 1))

	s.request(`"common_name=shop.example.com" "ttl=1h"`)
	must(t, equal("the name", s.awaitPair("web", first).Subject.CommonName, "shop.example.com"))
	s.eventually("status", 0)
	stop(t, confd)
	must(t, equal("the number of issues", s.vault.Issued(), 2))
	must(t, equal("the number of reloads", s.reloads(), 3))
	must(t, says(exec.Command("grep", "-rl", "PRIVATE KEY", "--exclude-dir=certificates", s.state), 1))

	s.write(kept[0], "{")
	s.request(`"common_name=web.example.com" "ttl=1h"`)
	must(t, contains(s.once(0), "is damaged"))
	must(t, equal("the number of issues", s.vault.Issued(), 3))
}

func TestTheOldCertificateStaysWhileVaultIsDown(t *testing.T) {
	t.Parallel()
	s := newPKISite(t, "6s", copyPair, copyPair)
	// Nothing but confd renews this token, and no key is read with it.
	s.vault.Do("PUT", "sys/policy/web", map[string]any{"policy": `path "pki/issue/web" { capabilities = ["update"] }`})
	s.vault.Do("POST", "sys/auth/approle", map[string]any{"type": "approle"})
	s.vault.Do("POST", "auth/approle/role/web", map[string]any{"token_policies": "web", "token_ttl": "1h", "bind_secret_id": false, "token_bound_cidrs": "127.0.0.1/32", "role_id": "web"})
	addr := testserver.Addr(t)
	confd := s.start("-interval", "1h", "-metrics-addr", addr, "-auth-type", "app-role", "-role-id", "web")
	s.awaitPair("web", nil)
	unseal := s.vault.Seal()
	s.eventually("status", 1, "cannot renew the certificate in "+s.path("out/web.crt"), "the server is sealed", "cannot renew the certificate of cert, which ")
	old := s.awaitPair("web", nil)
	var report status.Report
	s.decode("status", &report)
	must(t, equal("the expiry", report.Certificates[0].Expires.Unix(), old.NotAfter.Unix()))
	must(t, equal("the state", report.Resources[0].State, status.OK))
	must(t, contains(get(addr+"/metrics", ""), fmt.Sprintf("confd_certificate_expiry_timestamp_seconds{dest=%q,resource=\"cert\"} %g", s.path("out/web.crt"), float64(old.NotAfter.Unix()))))
	s.eventually("status", 1, "which has expired")

	unseal()
	next := s.awaitPair("web", old)
	s.vault.Do("PUT", "sys/leases/revoke-prefix/auth/approle", nil)
	s.awaitPair("web", s.awaitPair("web", next))
	stop(t, confd)
	s.reloads()
}

func TestTheTokenLastsFromOneCertificateToTheNext(t *testing.T) {
	t.Parallel()
	s := newPKISite(t, "24s", copyPair, copyPair)
	token := s.vault.Do("POST", "auth/token/create", map[string]any{"period": "12s"})["auth"].(map[string]any)["client_token"].(string)
	confd := s.start("-watch", "-auth-token", token)
	s.awaitPair("web", s.awaitPair("web", nil))
	stop(t, confd)
}

func TestAKeyAndItsCertificateChangeTogetherOrNotAtAll(t *testing.T) {
	for name, keys := range map[string][2]string{
		"one reload":             {copyPair, copyPair},
		"only the key's":         {"", copyPair},
		"only the certificate's": {copyPair, ""},
		"with depends_on":        {copyPair, copyPair + "\ndepends_on = ['cert']"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newPKISite(t, "4s", keys[0], keys[1]+"\ncheck_cmd = 'test ! -e broken'")
			s.once(0)
			first := s.awaitPair("web", nil)
			s.write("broken", "")
			testserver.Eventually(t, func() error { return says(s.command("-onetime"), 1, "a certificate and its key must change together") })
			must(t, equal("that it is the same", s.awaitPair("web", nil).Equal(first), true))
			must(t, os.Remove(s.path("broken")))
			s.once(0)
			second := s.awaitPair("web", first)

			confd := s.start("-watch")
			s.awaitPair("web", second)
			for _, fault := range [][2]func(){
				{func() { s.run("pause key", 0) }, func() { s.run("resume key", 0) }},
				{func() { s.write("broken", "") }, func() { must(t, os.Remove(s.path("broken"))) }},
			} {
				fault[0]()
				s.eventually("status", 1, "a certificate and its key must change together, and "+s.path("out/web.key")+" has not changed")
				held := s.awaitPair("web", nil)
				fault[1]()
				s.awaitPair("web", held)
				s.eventually("status", 0)
			}
			stop(t, confd)
			s.reloads()
		})
	}
}

func TestEachTenantHasItsOwnCertificate(t *testing.T) {
	t.Parallel()
	s := newPKISite(t, "1h", "", "")
	etcd := testserver.StartEtcd(t, testserver.EtcdOptions{})
	target, _ := url.Parse(s.vault.URL)
	slow, answer := context.WithCancel(t.Context())
	relay := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Body = io.NopCloser(bytes.NewReader(body)); bytes.Contains(body, []byte("slow")) {
			<-slow.Done()
		}
		httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, r)
	}))
	defer relay.Close()
	defer answer()
	s.write("confd.toml", fmt.Sprintf("[[source]]\nbackend = 'etcd'\nnodes = [%q]\n[[source]]\nbackend = 'vault'\nnodes = [%q]", etcd.Addr, relay.URL))
	s.env = slices.DeleteFunc(s.env, func(v string) bool { return strings.HasPrefix(v, "CONFD_") })
	for name, suffix := range map[string]string{"cert": "crt", "key": "key"} {
		s.write("conf.d/"+name+".toml", fmt.Sprintf("[template]\nsrc = %q\ndest = 'out/{{.Name}}.%s'\nfor_each = '/tenants'\nsources = ['etcd']\n%s", name, suffix, copyPair))
	}
	s.request(`(print "common_name=" (getv (print .Key "/host"))) (print "ttl=" (getv (print .Key "/ttl") "1h"))`)
	tenants := map[string]string{"/tenants/bad/host": "hunter2.example.org"}
	for i := range 40 {
		tenants[fmt.Sprintf("/tenants/slow%d/host", i)] = fmt.Sprintf("slow%d.example.com", i)
	}
	tenants["/tenants/z/host"] = "z.example.com"
	etcd.PutAll(tenants)

	confd := s.start("-watch", "-config-file", "confd.toml")
	z := s.awaitPair("z", nil)
	s.eventually("status", 1, "common name <common_name> not allowed by this role")
	etcd.PutAll(map[string]string{"/tenants/brief/host": "brief.example.com", "/tenants/brief/ttl": "3s"})
	s.awaitPair("brief", s.awaitPair("brief", s.awaitPair("brief", nil)))
	etcd.Delete("/tenants/brief/host", "/tenants/brief/ttl", "/tenants/bad/host")
	answer()
	s.eventually("status", 0)
	issued := s.vault.Issued()
	for i := range 40 {
		name := fmt.Sprint("slow", i)
		must(t, equal("the name", s.awaitPair(name, nil).Subject.CommonName, name+".example.com"))
	}
	must(t, equal("that z has kept its own", s.awaitPair("z", nil).Equal(z), true))
	etcd.Put("/tenants/z/host", "y.example.com")
	must(t, equal("the name", s.awaitPair("z", z).Subject.CommonName, "y.example.com"))
	s.eventually("status", 0)
	stop(t, confd)
	s.reloads()
	must(t, equal("the issues since", s.vault.Issued()-issued, 1))
	must(t, equal("that a value shows", strings.Contains(confd.Log(), "hunter2"), false))
}
