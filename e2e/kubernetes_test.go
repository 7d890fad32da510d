package e2e

import (
	"bytes"
	"compress/gzip"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/confd/confd/internal/testserver"
)

// TestKubernetesAsTheStore shares one API server, which takes seconds to start.
func TestKubernetesAsTheStore(t *testing.T) {
	t.Parallel()
	server := testserver.StartKubernetes(t)
	for name, test := range map[string]func(*testing.T, *testserver.Namespace){
		"manifest": testStoreManifest, "secrets": testKubernetesSecrets, "for_each": testLabelledConfigMaps, "rollout": testKubernetesRollout,
		"members": testMembersOfAService,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, server.Namespace(t))
		})
	}
}

// apply creates the objects of a manifest. An unknown field is an error.
func apply(t *testing.T, n *testserver.Namespace, name string) {
	for kind, text := range documents(t, name) {
		must(t, n.Server.Call(http.MethodPost, n.Path(strings.ToLower(kind)+"s")+"?fieldValidation=Strict", text, nil))
	}
}

func awaitText(s *site, name, want string) {
	s.t.Helper()
	testserver.Eventually(s.t, func() error { return contains(s.read(name), want) })
}

func testStoreManifest(t *testing.T, n *testserver.Namespace) {
	apply(t, n.Server.Namespace(t), "kubernetes.yaml")
	apply(t, n, "kubernetes-store.yaml")
	spec, files := readManifest(t, "kubernetes-store.yaml")
	must(t, equal("shareProcessNamespace", spec.SharesPIDs, true))
	n.AwaitRight(spec.Account, "list", "endpointslices", "")
	nginx, sidecar, proxy := spec.Containers[0], spec.Containers[1], testserver.NewProxy(t, n.Server.Addr)
	p, s := newPod(t, proxy.Addr, proxy.Addr), newSite(t, nil)
	s.env = append(s.env, "KUBECONFIG="+n.Kubeconfig(proxy.Addr, n.Token(spec.Account)))
	for name, text := range files {
		s.write(name, p.localize(text))
	}
	confd := p.start(s, spec.Init[0].container(), nginx.container(), sidecar.container(), func(init *testserver.Process) {
		awaitLog(init, `no EndpointSlice of a Service "backend"`)
		n.PutEndpoints("backend")
	})
	must(t, p.probe(p.nginx.Addr, nginx.Readiness.Get.Path))
	n.PutData("configmaps", "myapp-nginx", "server.conf", "location = /hello { return 200; }")
	confd.Await(func() error { return p.probe(p.nginx.Addr, "/hello") })
	// An endpoint cannot be on loopback, so nginx is sent no request from here on.
	n.PutEndpoints("backend", "192.0.2.7")
	awaitText(s, p.localize("/run/nginx/nginx.conf"), "server 192.0.2.7:8080;")

	proxy.Cut()
	must(t, p.probe(p.metrics, sidecar.Liveness.Get.Path))
	stop(t, confd)
	confd = p.startConfd(s, sidecar.container())
	confd.Await(func() error { return p.probe(p.metrics, "/ready") })
	stop(t, confd)
}

func readerFlags(n *testserver.Namespace, addr string) []string {
	account := n.Account(testserver.Rule{Verbs: "list watch", Resources: "configmaps secrets"})
	return []string{"-backend", "kubernetes", "-kubeconfig", n.Kubeconfig(addr, n.Token(account))}
}

// stored returns the content of all files in a folder, unpacked.
func stored(t *testing.T, dir string) (all string) {
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(path)
		if packed, err := gzip.NewReader(bytes.NewReader(content)); err == nil {
			content, _ = io.ReadAll(packed)
		}
		all += string(content)
		return err
	}))
	return all
}

func testKubernetesSecrets(t *testing.T, n *testserver.Namespace) {
	const secret, inCache = "hunter2hunter2!", "aHVudGVyMmh1bnRlcjIh"
	s := newSite(t, map[string]string{
		"conf.d/open.toml":   "[template]\nsrc = 'open'\ndest = 'out/open'\nkeys = ['/configmaps/app']",
		"conf.d/closed.toml": "[template]\nsrc = 'closed'\ndest = 'out/closed'\nprefix = '/'\nkeys = ['/configmaps/app', '/secrets/db']\ncheck_cmd = 'cat {{.src}}'",
		"templates/open":     `plain {{getv "/configmaps/app/k"}}`,
		"templates/closed":   `login {{getv "/secrets/db/k" "none"}}`,
	})
	proxy := testserver.NewProxy(t, n.Server.Addr)
	flags := append(readerFlags(n, proxy.Addr), "-cache-dir", "cache", "-log-level", "debug")
	n.PutData("configmaps", "app", "k", "setting")
	// The cache gets keys without the secret, which must not stand in once there is one.
	s.once(0, flags...)
	must(t, os.RemoveAll(s.path("out")))
	n.PutData("secrets", "db", "k", secret)
	confd := s.start(append(flags, "-watch")...)
	s.await("out/open", "plain setting")
	s.await("out/closed", "login "+secret)
	stop(t, confd)
	for name, want := range map[string]fs.FileMode{"out/open": 0o644, "out/closed": 0o600} {
		info, err := os.Stat(s.path(name))
		must(t, err)
		must(t, equal("the mode of "+name, info.Mode(), want))
	}
	must(t, contains(confd.Log(), "login "))
	must(t, contains(stored(t, s.state), "plain setting"))
	if all := confd.Log() + stored(t, s.state) + stored(t, s.path("cache")); strings.Contains(all, secret) || strings.Contains(all, inCache) {
		t.Errorf("the secret is in the log, the history or the cache:\n%s", all)
	}

	inOutage := func(want int, more ...string) {
		proxy.Cut()
		defer proxy.Mend()
		must(t, os.RemoveAll(s.path("out")))
		s.once(want, append(more, flags...)...)
	}
	inOutage(1)
	s.wantOnly("out", "open")
	s.once(0, append(flags, "-cache-secrets")...)
	must(t, contains(stored(t, s.path("cache")), inCache))
	inOutage(0, "-cache-secrets")
	s.want("out/closed", "login "+secret)
	inOutage(1)
	s.wantOnly("out", "open")
}

// The example is the one for consul-services.
func testMembersOfAService(t *testing.T, n *testserver.Namespace) {
	s := newExample(t, "members", strings.NewReplacer(`"/web"`, `"/services/web"`, "/etc/nginx/conf.d", "out").Replace)
	s.env = append(s.env, "CONFD_KUBECONFIG="+n.Kubeconfig(n.Server.Addr, n.Server.Admin))
	n.PutEndpoints("web", "192.0.2.1", "192.0.2.2")
	s.once(0, "-backend", "kubernetes", "-sync-only")
	s.want("out/members.conf", "upstream members {\n    server 192.0.2.1:8080;\n    server 192.0.2.2:8080;\n}\n")
}

func testLabelledConfigMaps(t *testing.T, n *testserver.Namespace) {
	other := n.Server.Namespace(t)
	s := newSite(t, map[string]string{
		"conf.d/boards.toml": "[template]\nsrc = 't'\ndest = 'out/{{.Name}}'\nkeys = ['/configmaps', '/shared/configmaps/site']\nfor_each = '/configmaps'",
		"templates/t":        `{{getv (printf "%s/k" .Key)}} {{getv "/shared/configmaps/site/k"}}`,
	})
	file := n.Kubeconfig(n.Server.Addr, n.Server.Admin)
	s.write("confd.toml", "[[source]]\nbackend = 'kubernetes'\nkubeconfig = '"+file+"'\nselector = 'board'\n"+
		"[[source]]\nname = 'shared'\nbackend = 'kubernetes'\nkubeconfig = '"+file+"'\nmount = '/shared'\nnamespace = '"+other.Name+"'")
	label := func(name string, value any) {
		n.Put("configmaps", name, testserver.Object{"metadata": testserver.Object{"labels": testserver.Object{"board": value}}})
	}
	other.PutData("configmaps", "site", "k", "x")
	n.PutData("configmaps", "a", "k", "1")
	n.PutData("configmaps", "b", "k", "2")
	label("a", "1")
	confd := s.start("-watch", "-config-file", "confd.toml")
	s.await("out/a", "1 x")
	s.want("out/b", "")
	label("b", "1")
	label("a", nil)
	s.await("out/b", "2 x")
	s.await("out/a", "")
	stop(t, confd)
}

func testKubernetesRollout(t *testing.T, n *testserver.Namespace) {
	apply(t, n, "kubernetes-store.yaml")
	apply(t, n, "kubernetes-rollouts.yaml")
	n.Grant("myapp", testserver.Rule{Verbs: "list watch", Resources: "secrets", Names: "db"})
	n.AwaitRight("myapp", "create", "configmaps", "")
	n.AwaitRight("myapp", "list", "endpointslices", "")
	files := map[string]string{
		"conf.d/app.toml": strings.NewReplacer(`prefix = "/app"`, "", `keys = ["/"]`, `keys = ["/configmaps", "/services/web", "/secrets/db"]`,
			`live_keys = ["/live"]`, "").Replace(fleetFiles["conf.d/app.toml"]),
		"templates/t": `{{getv "/configmaps/app/k"}} {{getvs "/services/web/*/address"}} {{getv "/secrets/db/k"}} {{lsdir "/configmaps"}}`,
		"reload":      fleetFiles["reload"],
	}
	f := &fleet{site: newSite(t, files), flags: []string{"-backend", "kubernetes", "-kubeconfig", n.Kubeconfig(n.Server.Addr, n.Token("myapp"))}}
	n.PutData("configmaps", "app", "k", "first")
	n.PutData("secrets", "db", "k", "one")
	n.PutEndpoints("web", "192.0.2.1")
	for range 4 {
		f.join(newSite(t, files))
	}
	f.awaitJoined()

	n.PutData("configmaps", "app", "k", "good")
	f.verdict(0)
	f.awaitAll("good [192.0.2.1] one [app myapp-confd]")
	hosts, most := f.reloads("good")
	must(t, equal("the hosts that reloaded, and how many at once", [2]int{len(hosts), most}, [2]int{4, 1}))

	n.PutData("configmaps", "app", "k", "bad")
	halted := f.verdict(1)
	hosts, _ = f.reloads("bad")
	must(t, equal("the hosts that took it", strings.Join(hosts, " "), halted.HaltedBy))
	n.PutEndpoints("web", "192.0.2.2")
	n.PutData("secrets", "db", "k", "two")
	f.awaitAll("good [192.0.2.2] two [app myapp-confd]")
	for _, h := range f.hosts {
		stop(t, h.confd)
	}
}
