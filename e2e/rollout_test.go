package e2e

import (
	"crypto/tls"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/confd/confd/internal/testserver"
)

// stream sends requests in turn to the hosts until end is called, which returns the
// answers that were not among the good ones.
func stream(t *testing.T, addr string, hosts []string, good ...string) (end func() (sent int, bad []string)) {
	const most = 20_000
	var sent int
	var bad []string
	var sender sync.WaitGroup
	ended := make(chan struct{})
	sender.Go(func() {
		for ; sent < most; sent++ {
			select {
			case <-ended:
				return
			case <-time.After(2 * time.Millisecond):
			}
			host := hosts[sent%len(hosts)]
			if answer := get(addr, host); !slices.Contains(good, answer) {
				bad = append(bad, host+": "+answer)
			}
		}
	})
	end = sync.OnceValues(func() (int, []string) {
		close(ended)
		sender.Wait()
		return sent, bad
	})
	t.Cleanup(func() { end() })
	return end
}

func TestSixtyVirtualHosts(t *testing.T) {
	t.Parallel()
	etcd := testserver.StartEtcd(t, testserver.EtcdOptions{})
	nginx := testserver.NewNginx(t)
	s := newExample(t, "nginx-vhosts", strings.Clone)
	counted := strings.NewReplacer(`"nginx -t"`, `"echo verify >>calls; nginx -t"`, `"nginx -s reload"`, `"echo reload >>calls; nginx -s reload"`)
	for _, name := range []string{"conf.d/main.toml", "conf.d/blog.toml", "conf.d/shop.toml", "templates/nginx.conf.tmpl", "templates/site.conf.tmpl"} {
		s.write(name, counted.Replace(nginx.Localize(s.read(name))))
	}
	s.prependPath(nginx.Bin)
	sites := []string{"blog", "shop"}
	for i := range 58 {
		site := fmt.Sprintf("site%02d", i)
		sites = append(sites, site)
		s.write("conf.d/"+site+".toml", strings.ReplaceAll(s.read("conf.d/shop.toml"), "shop", site))
	}
	everySite := func(key string, value func(site string) string) map[string]string {
		values := map[string]string{}
		for _, site := range sites {
			values["/sites/"+site+key] = value(site)
		}
		return values
	}
	pointAt := func(name string) map[string]string {
		addr := upstream(t, name)
		return everySite("/upstream/a", func(string) string { return addr })
	}
	etcd.PutAll(everySite("/host", strings.Clone))
	etcd.PutAll(pointAt("first"))
	s.once(0, "-node", etcd.URL, "-sync-only")
	nginx.Start()
	confd := s.start("-watch", "-node", etcd.URL, "-log-level", "debug")
	awaitLog(confd, "site57.conf in sync")
	end := stream(t, nginx.Addr, sites, "first", "second", "third")

	etcd.PutAll(pointAt("second"))
	for _, site := range []string{"blog", "site57"} {
		awaitAnswers(t, nginx.Addr, site, "second")
	}
	s.want("calls", "verify\nreload\n")

	// One broken host stays at its last good version, and the others go live.
	s.write("calls", "")
	values := pointAt("third")
	values["/sites/site20/upstream/a"] = "127.0.0.1:1 nonsense"
	etcd.PutAll(values)
	awaitAnswers(t, nginx.Addr, "site21", "third")
	awaitAnswers(t, nginx.Addr, "site20", "second")
	must(t, contains(confd.Log(), `verify_cmd: nginx: `))
	must(t, equal("the number of reloads", strings.Count(s.read("calls"), "reload"), 1))
	if n := strings.Count(s.read("calls"), "verify"); n > 2+2*6+1 {
		t.Errorf("%d verify runs for one bad host in 60", n)
	}

	// Nor does a host lose its last server.
	etcd.Delete("/sites/shop/upstream/a")
	awaitLog(confd, "required_keys")
	awaitAnswers(t, nginx.Addr, "shop", "third")

	if sent, bad := end(); sent == 0 || len(bad) > 0 {
		t.Errorf("of %d requests, these failed: %q", sent, bad)
	}
	if strings.Contains(nginx.Log(), "nonsense") {
		t.Error("the broken host reached nginx")
	}
	stop(t, confd)
	must(t, equal("the number of files", len(s.list(filepath.Join(nginx.Dir, "conf.d"))), len(sites)))
}

func TestTLSBundleExample(t *testing.T) {
	t.Parallel()
	etcd := testserver.StartEtcd(t, testserver.EtcdOptions{})
	nginx := testserver.NewNginx(t)
	s := newExample(t, "tls-bundle", nginx.Localize)
	s.prependPath(nginx.Bin)
	ca := testserver.NewCA(t)
	trust := ca.Config("client")
	awaitCertificate := func(name string) {
		testserver.Eventually(t, func() error {
			conn, err := tls.Dial("tcp", nginx.TLSAddr, trust)
			if err != nil {
				return err
			}
			defer conn.Close()
			return equal("the certificate", conn.ConnectionState().PeerCertificates[0].Subject.CommonName, name)
		})
	}
	first, second := ca.Issue("first"), ca.Issue("second")
	etcd.PutAll(map[string]string{"/tls/cert": s.read(first.CertFile), "/tls/key": s.read(first.KeyFile)})
	s.once(0, "-node", etcd.URL, "-sync-only")
	nginx.Start()
	confd := s.start("-watch", "-node", etcd.URL)
	awaitCertificate("first")

	// A certificate that comes before its key waits for it.
	etcd.Put("/tls/cert", s.read(second.CertFile))
	awaitLog(confd, "Rejected")
	s.want(filepath.Join(nginx.Dir, "tls/site.crt"), s.read(first.CertFile)+"\n")
	etcd.Put("/tls/key", s.read(second.KeyFile))
	awaitCertificate("second")
	stop(t, confd)
}

func TestADaemonNeverGivesUpAReload(t *testing.T) {
	t.Parallel()
	s := oneResource(t, "reload_retries = 0\n"+`reload_cmd = 'test -e up && echo "$CONFD_CHANGED_FILES" >>log'`)
	confd := s.start(fileStore("-watch")...)
	awaitLog(confd, "trying again in 400ms")
	must(t, os.WriteFile(s.path("up"), nil, 0o644))
	s.await("log", s.path("out/a")+"\n")
	stop(t, confd)
	s.wantOnly("out", "a")
}
