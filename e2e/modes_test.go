package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/confd/confd/internal/testserver"
)

// oneResource is a site that renders /v to out/a, with more keys for its resource.
func oneResource(t *testing.T, more string) *site {
	return newSite(t, map[string]string{
		"conf.d/a.toml": "[template]\nsrc = 't'\ndest = 'out/a'\nkeys = ['/v']\n" + more,
		"templates/t":   `{{getv "/v"}}`,
		"values.yaml":   "v: one",
	})
}

func TestHelloExample(t *testing.T) {
	t.Parallel()
	s := newExample(t, "hello", strings.Clone)
	s.once(0, fileStore()...)
	s.want("out/hello.conf", "name = Corner Shop\ndatabase = db.example.com:5432\nworker = 10.0.0.11:8080\nworker = 10.0.0.12:8080\n")
}

func TestPollingReadsEverythingAnew(t *testing.T) {
	t.Parallel()
	s := oneResource(t, "")
	confd := s.start(fileStore("-interval", "1")...)
	s.await("out/a", "one")
	s.write("values.yaml", "v: two\nw: new")
	s.await("out/a", "two")
	s.write("templates/u", `{{getv "/w"}} {{fileExists "flag"}}`)
	s.write("conf.d/b.toml", "[template]\nsrc = 'u'\ndest = 'out/b'\nkeys = ['/w']")
	s.await("out/b", "new false")
	s.write("flag", "")
	s.await("out/b", "new true")
	stop(t, confd)
}

func TestWatchRepairsDriftAndPollsEnv(t *testing.T) {
	t.Parallel()
	s := oneResource(t, "")
	s.env = append(s.env, "V=env")
	confd := s.start("-watch", "-backend", "env", "-interval", "1")
	s.await("out/a", "env")
	s.write("out/a", "edited")
	s.await("out/a", "env")
	s.write("templates/t", `<{{getv "/v"}}>`)
	s.await("out/a", "<env>")
	must(t, equal("mentions of polling", strings.Count(confd.Log(), "cannot watch"), 1))
	stop(t, confd)
}

func TestSaveDuringReloadIsNotLost(t *testing.T) {
	t.Parallel()
	s := oneResource(t, `reload_cmd = "cat out/a >>log; until [ -e go ]; do sleep 0.02; done"`)
	confd := s.start(fileStore("-watch")...)
	s.await("log", "one")
	s.write("values.yaml", "v: two")
	s.write("go", "")
	s.await("log", "onetwo")
	stop(t, confd)
}

func TestOnetimeAgainstADeadStore(t *testing.T) {
	t.Parallel()
	s := oneResource(t, "")
	s.write("out/a", "old")
	addr := testserver.Addr(t)
	log := s.once(1, "-node", addr)
	must(t, contains(log, addr))
	must(t, contains(log, "connection refused"))
	s.want("out/a", "old")
}

func TestSigtermLetsACommandFinish(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"-watch", "-onetime"} {
		s := oneResource(t, `reload_cmd = "echo began >>log; until [ -e go ]; do sleep 0.02; done; echo ended >>log"`)
		confd := s.start(fileStore(mode)...)
		s.await("log", "began\n")
		confd.Signal(syscall.SIGTERM)
		awaitLog(confd, "Captured a signal")
		s.write("go", "")
		must(t, equal("the exit status", confd.Wait(), 0))
		s.want("log", "began\nended\n")
		s.wantOnly("out", "a")
	}
}

func TestShutdownTimeoutEndsAHungCommand(t *testing.T) {
	t.Parallel()
	s := oneResource(t, `reload_cmd = "echo began >log; sleep 600"`)
	confd := s.start(fileStore("-watch", "-shutdown-timeout", "100ms")...)
	s.await("log", "began\n")
	stop(t, confd)
	s.wantOnly("out", ".a.confd-owed", "a")
}

func TestBackgroundChildOutlivesConfd(t *testing.T) {
	t.Parallel()
	s := oneResource(t, `reload_cmd = "(timeout 60 sh -c 'until [ -e go ]; do sleep 0.02; done'; seq 100000 && echo alive >log) &"`)
	s.once(0, fileStore()...)
	s.write("go", "")
	s.await("log", "alive\n")
}

func TestNextRunRemovesAKilledRunsFile(t *testing.T) {
	t.Parallel()
	s := oneResource(t, `check_cmd = "echo began >log; until [ -e go ]; do sleep 0.02; done; echo ended >log"`)
	killed := s.start(fileStore("-watch")...)
	s.await("log", "began\n")
	defer func() { // the command outlives the killed run, but must not outlive the test
		s.write("go", "")
		s.await("log", "ended\n")
	}()

	// While its owner lives, the file is left alone.
	s.once(0, fileStore("-sync-only")...)
	must(t, equal("the number of files", len(s.list("out")), 2))
	killed.Kill()
	must(t, os.WriteFile(s.path("out/.a.swp"), nil, 0o600))
	s.once(0, fileStore()...)
	s.wantOnly("out", ".a.swp", "a")
}

func TestAPassThatOutlastsTheIntervalReachesEveryResource(t *testing.T) {
	t.Parallel()
	s := oneResource(t, "check_cmd = 'sleep 0.3; false'")
	s.write("conf.d/b.toml", "[template]\nsrc = 't'\ndest = 'out/b'\nkeys = ['/v']")
	s.start(fileStore("-interval=100ms")...)
	s.await("out/b", "one")
	s.write("values.yaml", "v: two")
	s.await("out/b", "two")
}
