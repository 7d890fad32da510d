package e2e

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/hashicorp/consul/api"

	"github.com/confd/confd/internal/testserver"
)

func listingSite(t *testing.T, key, template string) *site {
	return newSite(t, map[string]string{
		"conf.d/app.toml":    "[template]\nsrc = 'app.tmpl'\ndest = 'app.conf'\nkeys = ['" + key + "']\n",
		"templates/app.tmpl": template,
	})
}

func TestEtcdKeyWithoutASlash(t *testing.T) {
	t.Parallel()
	server, s := testserver.StartEtcd(t, testserver.EtcdOptions{}), listingSite(t, "shop", `{{getv "/shop/k"}}`)
	server.Put("shop/k", "bare")
	s.start("-watch", "-backend", "etcd", "-node", server.Addr)
	s.await("app.conf", "bare")
	server.Put("/shop/k", "real")
	s.await("app.conf", "real")
}

func TestZooKeeperParentWithData(t *testing.T) {
	t.Parallel()
	server, s := testserver.StartZooKeeper(t), listingSite(t, "/app", `{{exists "/app"}} {{getv "/app/db"}} {{getvs "/app/db/*"}}`)
	server.PutAll(map[string]string{"/app/db": "v1"})
	s.start("-watch", "-backend", "zookeeper", "-node", server.Addr)
	s.await("app.conf", "false v1 []")
	server.PutAll(map[string]string{"/app/db/child": "c"})
	s.await("app.conf", "false v1 [c]")
	server.PutAll(map[string]string{"/app/db": "v2"})
	s.await("app.conf", "false v2 [c]")
}

func TestConsulFolderMarkers(t *testing.T) {
	t.Parallel()
	server := testserver.StartConsul(t, testserver.ConsulOptions{})
	s := listingSite(t, "/app", `{{ls "/app/pool"}} {{getvs "/app/pool/*" | printf "%q"}} {{exists "/app/pool/old"}}`)
	server.PutAll(map[string]string{"/app/pool/": "", "/app/pool/old/": "", "/app/pool/a": "1", "/app/pool/b": "2", "/app/pool/old/c": "3"})
	s.start("-watch", "-backend", "consul", "-node", server.Addr)
	s.await("app.conf", `[a b old] ["1" "2"] true`)
	server.Delete("/app/pool/old/c")
	s.await("app.conf", `[a b old] ["" "1" "2"] true`)
}

func TestConsulBehindARedirect(t *testing.T) {
	t.Parallel()
	server, s := testserver.StartConsul(t, testserver.ConsulOptions{}), listingSite(t, "/app", `{{getvs "/app/*"}}`)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "http://"+server.Addr+r.RequestURI, http.StatusTemporaryRedirect)
	}))
	t.Cleanup(front.Close)
	s.start("-watch", "-backend", "consul", "-node", front.URL)
	s.await("app.conf", "[]")
	server.PutAll(map[string]string{"/app/a": "1"})
	s.await("app.conf", "[1]")
}

func TestRedisWithTLSBehindSentinel(t *testing.T) {
	t.Parallel()
	ca, s := testserver.NewCA(t), listingSite(t, "/app", `{{getv "/app/a"}}`)
	o, cert := testserver.RedisOptions{CA: ca, Host: "localhost"}, ca.Issue("confd")
	master := testserver.StartRedis(t, o)
	master.Do("SET", "/app/a", "1")
	s.start("-watch", "-backend", "redis", "-sentinel-master", "main", "-node", "localhost:"+testserver.StartRedisSentinel(t, "main", master, o).Port,
		"-client-ca-keys", ca.File, "-client-cert", cert.CertFile, "-client-key", cert.KeyFile)
	s.await("app.conf", "1")
}

func TestServiceHealth(t *testing.T) {
	t.Parallel()
	server, s := testserver.StartConsul(t, testserver.ConsulOptions{}), listingSite(t, "/web", `{{getvs "/web/*/status"}}`)
	for _, status := range []string{api.HealthPassing, api.HealthWarning, api.HealthCritical} {
		server.Register("n", api.AgentService{Service: "web", ID: status}, status, "")
	}
	store := []string{"-backend", "consul-services", "-node", server.Addr}
	s.once(0, store...)
	s.await("app.conf", "[passing warning]")
	for level, want := range map[string]string{"passing": "[passing]", "Any": "[critical passing warning]"} {
		s.once(0, append(store, "-service-health", level)...)
		s.await("app.conf", want)
	}
}

func TestServiceScalesToZero(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"-watch", "-interval=1"} {
		server, s := testserver.StartConsul(t, testserver.ConsulOptions{}), listingSite(t, "/web", `{{getvs "/web/*/address"}}`)
		server.Register("n", api.AgentService{Service: "web", ID: "a"}, api.HealthPassing, "")
		s.start(mode, "-backend", "consul-services", "-node", server.Addr)
		s.await("app.conf", "[127.0.0.9]")
		server.Deregister("n", "a")
		s.await("app.conf", "[]")
	}
}
