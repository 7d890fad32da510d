package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestARenewalOutlastsAPassingRefusal(t *testing.T) {
	const once = `'test ! -e flake || { rm flake; exit 1; }'`
	for name, keys := range map[string]string{
		"reload": "on_reload_failure = 'rollback'\nreload_cmd = " + once,
		"health": "reload_cmd = 'rm -f sick; test ! -e flake || mv flake sick'\nhealth_cmd = 'test ! -e sick'\nhealth_timeout = '4s'",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newPKISite(t, "1h", keys, keys)
			s.once(0)
			first := s.awaitPair("web", nil)
			// The next renewal, whose content would end the rejection too, is far off.
			s.write("flake", "")
			s.request(`"common_name=web.example.com" "ttl=2m"`)
			confd := s.start("-watch")
			awaitLog(confd, "Rejected the new out/web.key")
			s.eventually("status", 0)
			s.awaitPair("web", first)
			must(t, equal("the number of issues", s.vault.Issued(), 2))
		})
	}
}

func TestABadTenantHoldsBackNoOtherPair(t *testing.T) {
	const judge = `'for c in out/*.crt; do test "$(head -1 $c)" = "$(head -1 ${c%.crt}.key)" || exit 1; done; ! grep -q "^bad" out/*'`
	for name, keys := range map[string]string{
		"reload": "on_reload_failure = 'rollback'\nreload_cmd = " + judge,
		"verify": "reload_cmd = 'true'\nverify_cmd = " + judge,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newPKISite(t, "1h", "", "")
			s.write("confd.toml", fmt.Sprintf("[[source]]\nbackend = 'file'\nfile = ['values.yaml']\n[[source]]\nbackend = 'vault'\nnodes = [%q]", s.vault.URL))
			s.env = slices.DeleteFunc(s.env, func(v string) bool { return strings.HasPrefix(v, "CONFD_") })
			for name, field := range map[string]string{"crt": "Cert", "key": "Key"} {
				s.write("templates/"+name, `{{$v := getv .Key}}{{$v}}`+"\n"+`{{(pkiCert "pki/issue/web" (print "common_name=" $v ".example.com")).`+field+`}}`)
				s.write("conf.d/"+name+".toml", fmt.Sprintf("[template]\nsrc = %q\ndest = 'out/{{.Name}}.%[1]s'\nfor_each = '/t'\nsources = ['file']\n%s", name, keys))
			}
			must(t, os.Remove(s.path("conf.d/cert.toml")))
			s.write("values.yaml", "t: {a: a1, b: b1, c: c1, d: d1}")
			s.once(0, "-config-file", "confd.toml")
			s.write("values.yaml", "t: {a: a2, b: bad, c: c2, d: bad2}")
			s.once(1, "-config-file", "confd.toml")
			for name, want := range map[string]string{"a": "a2", "b": "b1", "c": "c2", "d": "d1"} {
				must(t, equal("the name", s.awaitPair(name, nil).Subject.CommonName, want+".example.com"))
			}
		})
	}
}

func TestARollbackKeepsAPairWhole(t *testing.T) {
	for keys, code := range map[string]int{"": 1, "\nbundle = 'tls'": 0} {
		t.Run(keys, func(t *testing.T) {
			t.Parallel()
			s := newPKISite(t, "1h", copyPair+keys, copyPair+keys)
			confd := s.start("-watch")
			first := s.awaitPair("web", nil)
			s.request(`"common_name=shop.example.com"`)
			s.awaitPair("web", first)
			s.eventually("status", 0)
			s.run("rollback cert", code, []string{"Rolled", "put both resources in one bundle"}[code])
			must(t, equal("that it is the first", s.awaitPair("web", nil).Equal(first), code == 0))
			stop(t, confd)
			s.reloads()
		})
	}
}

func TestNoPlaceholderOutlastsNoop(t *testing.T) {
	t.Parallel()
	s := newPKISite(t, "1h", copyPair, copyPair)
	s.vault.StartDatabase("database").Role("app", "1h", "2h")
	s.write("conf.d/db.toml", "[template]\nsrc = 'db'\ndest = 'db'\nkeys = ['/database/creds/app']\nreload_cmd = 'cat db >>passwords'")
	s.write("templates/db", `{{getv "/database/creds/app/password"}}`)
	s.write("confd.toml", "noop = true")
	confd := s.start("-watch", "-config-file", "confd.toml")
	for _, dest := range []string{"out/web.key", "out/web.crt", "db"} {
		awaitLog(confd, dest+" will not be modified")
	}
	s.write("confd.toml", "noop = false")
	s.awaitPair("web", nil)
	s.eventually("status", 0)
	stop(t, confd)
	must(t, equal("that a placeholder was loaded", strings.Contains(strings.ToLower(s.read("reloads")+s.read("passwords")), "placeholder"), false))
	must(t, equal("the number of reloads", s.reloads(), 1))
}
