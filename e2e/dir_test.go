package e2e

import (
	"os"
	"testing"
)

// secretFiles is a site that has run once. Resource a asks for one file by name, and b for all.
func secretFiles(t *testing.T) (_ *site, flags []string) {
	s := newSite(t, map[string]string{
		"secrets/db/password": "one\n",
		"secrets/db/user":     "app\n",
		"templates/t":         `[{{getv "/password" "none"}}]`,
		"conf.d/a.toml":       "[template]\nsrc = 't'\ndest = 'out/a'\nprefix = '/db'\nkeys = ['/password']",
		"conf.d/b.toml":       "[template]\nsrc = 't'\ndest = 'out/b'\nprefix = '/db'\nkeys = ['/']\nallow_empty = true",
	})
	flags = []string{"-backend", "dir", "-dir", "secrets", "-state-dir", "state"}
	s.once(0, flags...)
	return s, flags
}

func TestAFileTruncatedBetweenRunsEmptiesNoDest(t *testing.T) {
	t.Parallel()
	s, flags := secretFiles(t)
	s.write("secrets/db/new", "") // which has never had content
	s.once(0, flags...)
	s.write("secrets/db/password", "")
	for range 2 {
		must(t, contains(s.once(1, flags...), "/password has lost its content"))
	}
	confd := s.start(append(flags, "-watch")...)
	awaitLog(confd, "/password has lost its content")
	s.want("out/a", "[one]")
	s.want("out/b", "[one]")
	s.write("secrets/db/password", "\n")
	s.await("out/a", "[]")
	s.await("out/b", "[]")
}

func TestAFolderEmptiedBetweenRunsEmptiesNoDest(t *testing.T) {
	t.Parallel()
	s, flags := secretFiles(t)
	must(t, os.RemoveAll(s.path("secrets/db")))
	for range 2 {
		must(t, contains(s.once(1, flags...), "allow_empty"))
	}
	s.want("out/a", "[one]")
	s.want("out/b", "[none]")
	s.write("secrets/db/password", "two\n")
	s.once(0, flags...)
	s.want("out/a", "[two]")
	s.write("secrets/other", "1\n")
	must(t, os.RemoveAll(s.path("secrets/db")))
	s.once(0, flags...)
	s.want("out/a", "[none]")
}
