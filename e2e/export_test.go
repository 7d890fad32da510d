package e2e

import (
	"slices"
	"strings"
	"testing"
)

func TestExportBecomesATest(t *testing.T) {
	t.Parallel()
	for _, store := range []string{"etcd", "consul", "vault"} {
		t.Run(store, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, map[string]string{
				"conf.d/a.toml": "[template]\nsrc = 't'\ndest = 'a'\nkeys = ['/']",
				"templates/t":   `{{range gets "/*"}}{{printf "%q %q\n" .Key .Value}}{{end}}{{atoi (getv "/db/port")}} {{(json (getv "/doc")).password}}`,
			})
			flags, put := everyStore[store](s)
			values := map[string]string{
				"/shop/app/db/port": "5432", "/shop/app/db/password": "hunter2", "/shop/app/doc": `{"password": "hunter2", "user": "plain"}`,
				"/shop/app/on": "yes", "/shop/app/text": "a\r\nb\x00", "/shop/other": "1",
			}
			switch store {
			case "etcd":
				values["/shop/app/db"], values["/shop/app/<< \xff"] = "~", "\xfe"
			case "consul":
				values["/shop/app/db/"] = ""
			}
			put(values)
			run := func(flags []string, args ...string) string {
				t.Helper()
				out, err := s.command(slices.Concat(args, flags, []string{"-prefix", "/shop/app"})...).Output()
				must(t, err)
				return string(out)
			}
			live, saved := append(flags, "-backend", store), []string{"-backend", "file", "-file", "tests/real/values.yaml"}

			s.write("tests/real/values.yaml", run(live, "keys", "-export", "-values"))
			must(t, equal("the keys", run(saved, "keys", "-values"), run(live, "keys", "-values")))
			s.write("tests/real/expected/a", run(live, "render", "a"))
			run(nil, "test")

			safe := run(live, "keys", "-export")
			must(t, contains(safe, map[bool]string{false: "Values replaced: 2.", true: "Values replaced: 5."}[store == "vault"]))
			if strings.Contains(safe, "hunter2") || strings.Contains(safe, "plain") == (store == "vault") || strings.Contains(safe, "other") {
				t.Errorf("the export is:\n%s", safe)
			}
			s.write("tests/real/values.yaml", safe)
			must(t, contains(run(saved, "render", "a"), " REDACTED"))
		})
	}
}
