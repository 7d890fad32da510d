package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/confd/confd/internal/testserver"
)

// putFunc sets keys in a running store.
type putFunc func(values map[string]string)

// everyStore starts a store for a site, and returns confd's flags for it.
var everyStore = map[string]func(*site) ([]string, putFunc){
	"etcd": func(s *site) ([]string, putFunc) {
		server := testserver.StartEtcd(s.t, testserver.EtcdOptions{})
		return []string{"-node", server.Addr}, server.PutAll
	},
	"consul": func(s *site) ([]string, putFunc) {
		server := testserver.StartConsul(s.t, testserver.ConsulOptions{})
		return []string{"-node", server.Addr}, server.PutAll
	},
	"redis": func(s *site) ([]string, putFunc) {
		server := testserver.StartRedis(s.t, testserver.RedisOptions{})
		return []string{"-node", server.Addr}, server.PutAll
	},
	"zookeeper": func(s *site) ([]string, putFunc) {
		server := testserver.StartZooKeeper(s.t)
		return []string{"-node", server.Addr}, server.PutAll
	},
	"vault": func(s *site) ([]string, putFunc) {
		server := testserver.StartVault(s.t, testserver.VaultOptions{})
		s.write("token", server.Token+"\n")
		return []string{"-node", server.URL, "-auth-token-file", "token", "-interval", "1"}, server.PutAll
	},
	"ssm": onMoto("ssm"), "dynamodb": onMoto("dynamodb"), "secretsmanager": onMoto("secretsmanager"),
	"file": func(s *site) ([]string, putFunc) {
		var text string
		return []string{"-file", "values.yaml"}, func(values map[string]string) {
			for key, value := range values {
				text += fmt.Sprintf("%q: %q\n", key, value)
			}
			s.write("values.yaml", text)
		}
	},
	"env": func(s *site) ([]string, putFunc) {
		return nil, func(values map[string]string) {
			for key, value := range values {
				s.env = append(s.env, strings.ToUpper(strings.ReplaceAll(key[1:], "/", "_"))+"="+value)
			}
		}
	},
}

func onMoto(service string) func(*site) ([]string, putFunc) {
	return func(s *site) ([]string, putFunc) {
		server := testserver.StartMoto(s.t)
		s.env = append(s.env, testserver.AWSEnv(server.URL)...)
		return []string{"-table", testserver.MotoTable, "-interval", "1"}, func(values map[string]string) { server.PutAll(service, values) }
	}
}

func TestEveryStoreRendersTheSameBytes(t *testing.T) {
	t.Parallel()
	const want = "café \"1\"\n[db web]\ndb: 10.0.0.1:5432\nweb: 10.0.0.2:80 10.0.0.3:80\n"
	for name, start := range everyStore {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, map[string]string{
				"conf.d/a.toml": "[template]\nsrc = 't'\ndest = 'out/a'\nprefix = '/secret/shop'\nkeys = ['/name', '/pools']",
				"templates/t": `{{getv "/name"}}{{getv "/other" ""}}
{{lsdir "/pools"}}
{{range lsdir "/pools"}}{{.}}: {{join (getvs (printf "/pools/%s/*" .)) " "}}
{{end}}`,
			})
			flags, put := start(s)
			flags = append(flags, "-backend", name, "-log-level", "debug")
			put(map[string]string{
				"/secret/shop/name": `café "1"`, "/secret/shop/other": "not asked for", "/secret/shop/pools/db/a": "10.0.0.1:5432",
				"/secret/shop/pools/web/a": "10.0.0.2:80", "/secret/shop/pools/web/b": "10.0.0.3:80",
			})
			log := s.once(0, flags...)
			s.want("out/a", want)

			if name != "env" {
				confd := s.start(append(flags, "-watch")...)
				awaitLog(confd, "in sync")
				put(map[string]string{"/secret/shop/pools/web/b": "10.0.0.4:80"})
				s.await("out/a", strings.Replace(want, "0.3", "0.4", 1))
				stop(t, confd)
				log += confd.Log()
			}
			for line := range strings.Lines(log) {
				if !strings.Contains(line, " confd[") || strings.Contains(line, "10.0.0.") {
					t.Errorf("a line that is not ours, or shows a value: %s", line)
				}
			}
		})
	}
}
