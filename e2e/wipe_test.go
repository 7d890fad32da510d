package e2e

import (
	"os"
	"testing"

	"github.com/confd/confd/internal/testserver"
)

// listing is a site whose resources print the values under /app. Only b may be emptied.
func listing(t *testing.T) *site {
	return newSite(t, map[string]string{
		"templates/t":   `[{{range getvs "/app/*"}}{{.}}{{end}}]`,
		"conf.d/a.toml": "[template]\nsrc = 't'\ndest = 'out/a'\nkeys = ['/app']\nreload_cmd = 'cat out/a >>log'",
		"conf.d/b.toml": "[template]\nsrc = 't'\ndest = 'out/b'\nkeys = ['/app']\nallow_empty = true",
	})
}

func TestAWipedStoreEmptiesNoFile(t *testing.T) {
	t.Parallel()
	type store interface {
		PutAll(map[string]string)
		Delete(...string)
	}
	for backend, start := range map[string]func(*testing.T) (_ store, addr string, wipe func()){
		"etcd": func(t *testing.T) (store, string, func()) {
			etcd := testserver.StartEtcd(t, testserver.EtcdOptions{})
			return etcd, etcd.Addr, etcd.Wipe
		},
		"redis": func(t *testing.T) (store, string, func()) {
			redis := testserver.StartRedis(t, testserver.RedisOptions{})
			return redis, redis.Addr, func() {
				redis.Kill()
				redis.Start()
			}
		},
	} {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			server, node, wipe := start(t)
			s, addr := listing(t), testserver.Addr(t)
			flags := []string{"-watch", "-backend", backend, "-node", node, "-cache-dir", "cache", "-metrics-addr", addr}
			server.PutAll(map[string]string{"/app/k": "v1"})
			confd := s.start(flags...)
			s.await("log", "[v1]")
			wipe()
			for range 2 {
				s.await("out/b", "[]")
				confd.Await(func() error { return s.status(addr, 1, "allow_empty") })
				stop(t, confd)
				s.want("out/a", "[v1]")
				server.PutAll(map[string]string{"/other": "1"})
				confd = s.start(flags...)
			}
			server.PutAll(map[string]string{"/app/k": "v2"})
			s.await("log", "[v1][v2]")
			server.Delete("/app/k")
			s.await("log", "[v1][v2][]")
			confd.Await(func() error { return s.status(addr, 0, "") })
		})
	}
}

func TestTheCacheNeitherGoesBackNorHidesARefusal(t *testing.T) {
	t.Parallel()
	etcd := testserver.StartEtcd(t, testserver.EtcdOptions{})
	etcd.Put("/app/k", "v1")
	etcd.AddUser("app", "right")
	etcd.GrantPrefix("app", "/app")
	s := listing(t)
	flags := []string{"-node", etcd.Addr, "-cache-dir", "cache", "-username", "app", "-password", "right"}
	s.once(0, flags...)
	confd := s.start(append(flags, "-watch")...)
	for _, value := range []string{"v2", "v3"} {
		etcd.Put("/app/k", value)
		s.await("out/a", "["+value+"]")
		s.await("out/b", "["+value+"]")
	}
	confd.Kill()
	s.once(1, append(flags, "-password", "wrong")...)
	etcd.Kill()
	s.once(0, append(flags, "--", "true")...)
	s.want("out/a", "[v3]")

	must(t, os.RemoveAll(s.state)) // as in a new container; the history would put out/a back
	must(t, os.Remove(s.path("out/a")))
	s.write("out/a", "stock")
	must(t, contains(s.once(1, append(flags, "--", "true")...), "so true is not started"))
}

func TestANewDestFromVaultIsClosedAndMasked(t *testing.T) {
	t.Parallel()
	vault := testserver.StartVault(t, testserver.VaultOptions{})
	vault.Mount("app", 2)
	vault.PutAll(map[string]string{"/app/k": "hunter2"})
	s := listing(t)
	s.write("conf.d/c.toml", "[template]\nsrc = 't'\ndest = 'out/c'\nkeys = ['/app']\ncheck_cmd = 'cat {{.src}}; false'")
	s.write("conf.d/d.toml", "[template]\nsrc = 'v'\ndest = 'out/d'\nkeys = ['/v']")
	s.write("templates/v", `{{getv "/v"}}`)
	s.write("values.yaml", "v: from the file")
	log := s.once(1, "-backend", "file,vault", "-file", "values.yaml", "-node", vault.URL, "-auth-token", vault.Token)
	must(t, contains(log, "check_cmd: [***]"))
	s.want("out/d", "from the file")
	for name, want := range map[string]os.FileMode{"out/a": 0o600, "out/d": 0o644} {
		info, err := os.Stat(s.path(name))
		must(t, err)
		must(t, equal("the mode of "+name, info.Mode(), want))
	}
}
