package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/confd/confd/internal/testserver"
)

func TestAHungReloadShowsAndSIGHUPEndsIt(t *testing.T) {
	t.Parallel()
	s := oneResource(t, `reload_cmd = "test -e up || { touch up; sleep 1000; }; echo done >log"`)
	addr := testserver.Addr(t)
	confd := s.start(fileStore("-watch", "-metrics-addr", addr)...)
	confd.Await(func() error {
		out, _ := s.command("status", "-metrics-addr", addr).CombinedOutput()
		return contains(string(out), "its reload group has been in the reload step for")
	})
	confd.Signal(syscall.SIGHUP)
	s.await("log", "done\n")
	stop(t, confd)
	s.wantOnly("out", "a")
}

func TestACorrectionEndsARunawayRender(t *testing.T) {
	t.Parallel()
	s := oneResource(t, "")
	confd := s.start(fileStore("-watch")...)
	s.await("out/a", "one")
	s.write("templates/t", `{{range until 50000}}{{$_ := bcrypt "x"}}{{end}}`)
	awaitLog(confd, "so it is read again")
	s.write("templates/t", `<{{getv "/v"}}>`)
	s.await("out/a", "<one>")
	stop(t, confd)
	if strings.Contains(confd.Log(), "ERROR") {
		t.Error("the render was not ended, but ran into its limit")
	}
}

func TestOverlappingRunsLeaveNoRejectedFile(t *testing.T) {
	t.Parallel()
	s := oneResource(t, `verify_cmd = "grep -q one out/a || { until test -e go; do sleep 0.05; done; false; }"`)
	s.once(0, fileStore()...)
	s.write("values.yaml", "v: bad")
	first := s.start(fileStore("-onetime")...)
	s.await("out/a", "bad")
	s.write("values.yaml", "v: worse")
	second := s.start(fileStore("-onetime")...)
	awaitLog(second, "Waiting for another confd")
	s.write("go", "")
	must(t, equal("the exit statuses", [2]int{first.Wait(), second.Wait()}, [2]int{1, 1}))
	s.want("out/a", "one")
	s.wantOnly("out", "a")
}

func TestAKillInTheCheckOfANewChildLeavesNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t, map[string]string{
		"conf.d/a.toml": "[template]\nsrc = 't'\nfor_each = '/s'\ndest = 'out/{{.Name}}/conf'\ncheck_cmd = 'grep -q good {{.src}} || kill -s KILL $PPID'",
		"templates/t":   `{{getv .Key}}`,
		"values.yaml":   "s: {b: fatal}",
	})
	s.start(fileStore("-onetime")...).Wait()
	if entries, _ := os.ReadDir(s.path("out/b")); len(entries) != 1 {
		t.Fatalf("the killed run has left %v", entries)
	}
	s.write("values.yaml", "s: {a: good}")
	s.once(0, fileStore()...)
	if _, err := os.Stat(s.path("out/b")); err == nil {
		t.Errorf("%q is left", s.list("out/b"))
	}
}

func TestOneBadChildDoesNotKeepTheProgramFromStarting(t *testing.T) {
	t.Parallel()
	s := newSite(t, map[string]string{
		"conf.d/a.toml": "[template]\nsrc = 't'\nfor_each = '/s'\ndest = 'out/{{.Name}}'\ncheck_cmd = 'grep -q good {{.src}}'",
		"templates/t":   `{{getv .Key}}`,
		"values.yaml":   "s: {a: good, b: bad}",
	})
	program := fileStore("--", "sh", "-c", "cat out/a >>log")
	must(t, contains(s.once(0, program...), "Cannot update out/b"))
	s.write("values.yaml", "s: {a: bad, b: bad}")
	s.once(1, program...)
	s.want("log", "good")
}
