package e2e

import (
	"os"
	"os/user"
	"path/filepath"
	"testing"

	"github.com/confd/confd/internal/testserver"
)

func TestNginxFollowsEtcd(t *testing.T) {
	for _, version := range testserver.EtcdVersions() {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			etcd := testserver.StartEtcd(t, testserver.EtcdOptions{Version: version})
			nginx := testserver.NewNginx(t)
			s := newExample(t, "nginx", nginx.Localize)
			s.prependPath(nginx.Bin)
			conf := filepath.Join(nginx.Dir, "nginx.conf")
			s.write(conf, nginx.Localize("events {} http { server { listen 80; return 503; } }"))
			must(t, os.Chmod(conf, 0o600))
			nginx.Start()
			const host = "shop.example.com"

			etcd.PutAll(map[string]string{
				"/myapp/subdomain": "shop", "/myapp/upstream/a": upstream(t, "a"), "/myapp/upstream/b": upstream(t, "b"),
			})
			confd := s.start("-watch", "-backend", "etcdv3", "-node", etcd.URL)
			awaitAnswers(t, nginx.Addr, host, "a", "b")
			info, err := os.Stat(conf)
			must(t, err)
			must(t, equal("the mode", info.Mode(), 0o644))
			if _, err := user.Lookup("nginx"); err != nil {
				must(t, contains(confd.Log(), `owner "nginx" is not known`))
			}

			etcd.Put("/myapp/upstream/c", upstream(t, "c"))
			awaitAnswers(t, nginx.Addr, host, "a", "b", "c")
			etcd.Delete("/myapp/upstream/a")
			awaitAnswers(t, nginx.Addr, host, "b", "c")

			// What nginx would refuse never reaches it.
			good := s.read(conf)
			etcd.Put("/myapp/upstream/d", "127.0.0.1:1 nonsense")
			awaitLog(confd, "invalid parameter")
			s.want(conf, good)
			etcd.Delete("/myapp/upstream/d")

			// Nor is a change lost to an outage.
			etcd.Restart()
			etcd.Put("/myapp/subdomain", "store")
			awaitAnswers(t, nginx.Addr, "store.example.com", "b", "c")
			awaitAnswers(t, nginx.Addr, host, "404")
			stop(t, confd)
		})
	}
}
