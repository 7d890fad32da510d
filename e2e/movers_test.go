package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/hashicorp/consul/api"

	"github.com/confd/confd/internal/testserver"
)

// What these tests want of a file is what consul-template 0.41.1 wrote, with the set-ups of this page.
func moversPage(t *testing.T) string {
	page, err := os.ReadFile("../docs/from-consul-template.md")
	must(t, err)
	return string(page)
}

func shopInSite(text string) string { return strings.ReplaceAll(text, "/etc/shop/", "out/") }

// inForm returns the groups of a pattern that must match all of a file.
func (s *site) inForm(name, pattern string) (groups []string) {
	s.t.Helper()
	form := regexp.MustCompile(`\A` + pattern + `\z`)
	testserver.Eventually(s.t, func() error {
		if groups = form.FindStringSubmatch(s.read(name)); groups == nil {
			return fmt.Errorf("%s is %q, want %s", name, s.read(name), form)
		}
		return nil
	})
	return groups[1:]
}

func (s *site) wantPrivate(name string) {
	s.t.Helper()
	info, err := os.Stat(s.path(name))
	must(s.t, err)
	must(s.t, equal("the mode of "+name, info.Mode().Perm(), 0o600))
}

func TestMoversPageShowsTheExamples(t *testing.T) {
	t.Parallel()
	blocks := regexp.MustCompile("(?s)\\]\\((\\.\\./conf.d-examples/[^)]+)\\):\n\n```\\w*\n(.*?)```").FindAllStringSubmatch(moversPage(t), -1)
	must(t, equal("the number of files on the page", len(blocks), 12))
	for _, block := range blocks {
		file, err := os.ReadFile(block[1])
		must(t, err)
		must(t, equal("the page's copy of "+block[1], block[2], string(file)))
	}
}

func TestMoversUpstream(t *testing.T) {
	t.Parallel()
	consul, nginx := testserver.StartConsul(t, testserver.ConsulOptions{}), testserver.NewNginx(t)
	s := newExample(t, "consul-upstream", nginx.Localize)
	s.prependPath(nginx.Bin)
	s.write(filepath.Join(nginx.Dir, "nginx.conf"), nginx.Localize("events {} http { include /etc/nginx/conf.d/*.conf; server { listen 80; } }"))
	nginx.Start()
	// The IDs sort the other way than the nodes, and one node's name starts with another's.
	consul.Register("n1", api.AgentService{Service: "web", ID: "z", Address: "127.0.0.2", Port: 81}, api.HealthPassing, "")
	consul.Register("n1", api.AgentService{Service: "web", ID: "y", Port: 82}, api.HealthPassing, "")
	consul.Register("n1-b", api.AgentService{Service: "web", ID: "a", Address: "127.0.0.3", Port: 83}, api.HealthPassing, "")
	consul.Register("n2", api.AgentService{Service: "web", ID: "b", Port: 84}, api.HealthWarning, "")
	consul.Register("n2", api.AgentService{Service: "web", ID: "c", Port: 85}, api.HealthCritical, "")
	s.start("-watch", "-backend", "consul-services", "-service-health", "passing", "-node", consul.Addr)
	dest := filepath.Join(nginx.Dir, "conf.d/web.conf")
	s.await(dest, `upstream web {
    server 127.0.0.9:82 weight=1; # n1
    server 127.0.0.2:81 weight=1; # n1
    server 127.0.0.3:83 weight=1; # n1-b
}
`)
	consul.Deregister("n1", "z")
	consul.Deregister("n1", "y")
	consul.Deregister("n1-b", "a")
	s.await(dest, "upstream web {\n    server 127.0.0.1:1 down;\n}\n")
}

func TestMoversTree(t *testing.T) {
	t.Parallel()
	consul := testserver.StartConsul(t, testserver.ConsulOptions{})
	consul.PutAll(map[string]string{
		"/shop/": "", "/shop/db/": "", "/shop/db/host": "db1", "/shop/db/port": "5432",
		"/shop/empty": "", "/shop/motto": "<é> & \"more\"\n", "/shopping/list": "another tree",
	})
	s := newExample(t, "kv-tree", shopInSite)
	s.start("-watch", "-backend", "consul", "-node", consul.Addr)
	s.await("out/settings.json", `{
  "db": {
    "host": "db1",
    "port": "5432"
  },
  "empty": "",
  "motto": "\u003cé\u003e \u0026 \"more\"\n"
}
`)
	consul.Delete("/shop/db/", "/shop/db/host", "/shop/db/port", "/shop/motto")
	s.await("out/settings.json", "{\n  \"empty\": \"\"\n}\n")
}

func TestMoversDatabase(t *testing.T) {
	t.Parallel()
	vault := testserver.StartVault(t, testserver.VaultOptions{})
	db := vault.StartDatabase("database")
	db.Role("shop", "1h", "2h")
	s := newExample(t, "database", shopInSite)
	testserver.WriteProgram(t, s.path("systemctl"), "#!/bin/sh\necho \"$@\" >>reloads\n")
	s.prependPath(s.dir)
	s.start("-watch", "-backend", "vault", "-node", vault.URL, "-auth-token", vault.Token)
	login := s.inForm("out/database.ini", `\[database\]\nuser = (\S+)\npassword = (\S+)\n`)
	must(t, db.LogIn(login[0], login[1]))
	s.wantPrivate("out/database.ini")
	s.await("reloads", "reload shop\n")
	must(t, equal("the number of users", db.Users("shop"), 1))
}

func pemForm(kind string) string {
	return `-----BEGIN ` + kind + `-----\n(?:\S{64}\n)*\S{1,64}\n-----END ` + kind + `-----\n`
}

func TestMoversCertificate(t *testing.T) {
	t.Parallel()
	vault, nginx := testserver.StartVault(t, testserver.VaultOptions{}), testserver.NewNginx(t)
	ca := vault.PKI() + "\n"
	s := newExample(t, "certificate", nginx.Localize)
	s.write("conf.d/fields.toml", "[template]\nsrc = 'fields'\ndest = 'fields'\n")
	s.write("templates/fields", `{{with pkiCert "pki/issue/web" "common_name=b.example.com"}}`+
		`{{.Cert}}|{{.Key}}|{{.CA}}|{{range .CAChain}}{{.}}|{{end}}{{.Data.Cert}}|{{.Data.Key}}{{end}}`)
	s.once(0, "-sync-only", "-backend", "vault", "-node", vault.URL, "-auth-token", vault.Token)
	cert, key, root := pemForm("CERTIFICATE"), pemForm("EC PRIVATE KEY"), regexp.QuoteMeta(ca)
	s.inForm("fields", strings.Join([]string{cert, key, root, root, cert, key}, `\|`))

	certFile, keyFile := filepath.Join(nginx.Dir, "tls/web.crt"), filepath.Join(nginx.Dir, "tls/web.key")
	s.inForm(certFile, cert+root)
	s.inForm(keyFile, key)
	s.wantPrivate(keyFile)
	pair, err := tls.LoadX509KeyPair(certFile, keyFile)
	must(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(ca))
	_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: "web.example.com"})
	must(t, err)
}

func TestMoversProgram(t *testing.T) {
	t.Parallel()
	consul, nginx := testserver.StartConsul(t, testserver.ConsulOptions{}), testserver.NewNginx(t)
	consul.PutAll(map[string]string{"/site/message": "one"})
	s := newExample(t, "supervised", nginx.Localize)
	s.prependPath(nginx.Bin)
	serves := func(keepalive, message string) (pid string) {
		t.Helper()
		awaitAnswers(t, nginx.Addr, "site", message)
		s.want(filepath.Join(nginx.Dir, "nginx.conf"), nginx.Localize(fmt.Sprintf(
			"events {}\n\nhttp {\n    server {\n        listen 80;\n        keepalive_timeout %s;\n        return 200 %q;\n    }\n}\n", keepalive, message)))
		return s.inForm(filepath.Join(nginx.Dir, "nginx.pid"), `(\d+)\n`)[0]
	}
	p := s.start("-watch", "-backend", "consul", "-node", consul.Addr, "--", "nginx")
	first := serves("65", "one")
	consul.PutAll(map[string]string{"/site/message": "two", "/site/keepalive": "5"})
	must(t, equal("the pid of nginx after a change", serves("5", "two"), first))
	stop(t, p)
}

func TestMoversFunctions(t *testing.T) {
	t.Parallel()
	consul, vault := testserver.StartConsul(t, testserver.ConsulOptions{}), testserver.StartVault(t, testserver.VaultOptions{})
	consul.PutAll(map[string]string{"/app/name": "shop", "/app/port": "8080", "/app/db/host": "db1"})
	consul.Register("n1", api.AgentService{
		Service: "web", ID: "w1", Address: "10.0.0.1", Port: 80, Tags: []string{"blue", "v2"}, Meta: map[string]string{"zone": "a"},
	}, api.HealthPassing, "")
	vault.Put("/secret/db", map[string]any{"user": "u", "password": "p"})
	testserver.Eventually(t, func() error { // a new server takes a moment to list itself
		self, _, err := consul.Client.Health().Service("consul", "", true, nil)
		must(t, err)
		return equal("the number of servers", len(self), 1)
	})

	page := moversPage(t)
	s := newSite(t, map[string]string{"confd.toml": regexp.MustCompile("(?s)```toml\n(.*?)```").FindStringSubmatch(page)[1]})
	s.env = append(s.env, "CONSUL_HTTP_ADDR="+consul.Addr, "VAULT_ADDR="+vault.URL, "VAULT_TOKEN="+vault.Token)
	keys := regexp.MustCompile("`(keys = \\[.*?\\])`").FindStringSubmatch(page)[1]
	cells := strings.NewReplacer(`\|`, "|", "⏎", "\n")
	rows := regexp.MustCompile("(?m)^\\| `(\\{\\{.*)` \\| `(.*)` \\| `(.*)` \\|$").FindAllStringSubmatch(page, -1)
	must(t, equal("the number of rows that were understood", len(rows), strings.Count(page, "\n| `{{")))
	for i, row := range rows {
		s.write(fmt.Sprintf("conf.d/%d.toml", i), fmt.Sprintf("[template]\nsrc = '%d'\ndest = 'out/%[1]d'\n%s\n", i, keys))
		s.write(fmt.Sprint("templates/", i), cells.Replace(row[2]))
	}
	s.once(0, "-config-file", "confd.toml")
	for i, row := range rows {
		if err := equal(row[2], s.read(fmt.Sprint("out/", i)), cells.Replace(row[3])); err != nil {
			t.Error(err)
		}
	}
}
