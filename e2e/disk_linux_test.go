package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/confd/confd/internal/testserver"
)

// inNamespace runs a script with mounts of its own, in which "$@" is confd -onetime.
func (s *site) inNamespace(script string) string {
	s.t.Helper()
	unshare := []string{"--map-root-user", "--mount"}
	if out, err := exec.Command("unshare", append(unshare, "true")...).CombinedOutput(); err != nil {
		s.t.Skipf("this machine gives no mount namespace: %s", out)
	}
	confd := s.command(fileStore("-onetime")...)
	p := testserver.StartCmd(s.t, under(confd, "unshare", append(unshare, "sh", "-ec", script, "sh")...))
	must(s.t, equal("the script's exit status", p.Wait(), 0))
	return p.Log()
}

func TestBindMountedDestIsWrittenInPlace(t *testing.T) {
	t.Parallel()
	s := oneResource(t, `verify_cmd = "! grep bad out/a"`)
	s.write("out/a", "")
	s.write("mounted", "a longer old text")
	s.inNamespace(`mount --bind mounted out/a; "$@"; cp mounted first; echo 'v: bad and longer' >values.yaml; ! "$@"`)
	s.want("first", "one")
	s.want("mounted", "one")
	s.wantOnly("out", "a")
}

func TestFullDiskLeavesDestWhole(t *testing.T) {
	t.Parallel()
	s := oneResource(t, "")
	s.write("big.yaml", "v: "+strings.Repeat("x", 200_000))
	log := s.inNamespace(`mkdir out; mount -t tmpfs -o size=64k none out; "$@"
		cp big.yaml values.yaml; "$@" || echo failed >status; cp -r out after`)
	must(t, contains(log, "no space left on device"))
	s.want("status", "failed\n")
	s.want("after/a", "one")
	s.wantOnly("after", "a")
}

func TestFailedChownIsReportedAndReloadsOnce(t *testing.T) {
	t.Parallel()
	s := oneResource(t, "uid = 1\nreload_cmd = 'echo reload >>log'")
	must(t, os.Chmod(filepath.Dir(s.dir), 0o755))
	must(t, os.Chmod(s.dir, 0o777))
	for range 2 {
		cmd := s.command(fileStore("-onetime")...)
		if os.Geteuid() == 0 {
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		}
		log, err := cmd.CombinedOutput()
		must(t, contains(string(log), "to uid 1 and gid"))
		must(t, err)
	}
	s.want("log", "reload\n")
}

// replacedInPlace runs confd, as "$@", through a change, a failed check, a rejection and an owed reload.
const replacedInPlace = `"$@"; cp out/a first
	echo 'v: unchecked' >values.yaml; if "$@"; then exit 1; fi; cp out/a second
	echo 'v: bad and longer' >values.yaml; if "$@"; then exit 1; fi; cp out/a third
	echo 'v: two' >values.yaml; touch down; if "$@"; then exit 1; fi; rm down; "$@"; "$@"
	echo 'v: killing' >values.yaml; if "$@"; then exit 1; fi; cp out/a killed
	echo 'v: two' >values.yaml; "$@" 2>recovery; cp out/a last`

func inPlaceSite(t *testing.T) *site {
	s := oneResource(t, `check_cmd = "! grep -q unchecked {{.src}}"
		verify_cmd = "if grep -q killing out/a; then kill -9 $PPID; fi; ! grep -q bad out/a"
		reload_cmd = "test ! -e down && cat out/a >>log"
		reload_retries = 0`)
	s.write("out/a", "a longer old text")
	must(t, os.Mkdir(s.path("state"), 0o777))
	s.env = append(s.env, "STATE_DIRECTORY="+s.path("state"))
	return s
}

func (s *site) wantReplacedInPlace() {
	s.t.Helper()
	for name, want := range map[string]string{"first": "one", "second": "one", "third": "one", "killed": "killing", "last": "two"} {
		s.want(name, want)
	}
	// The last reload is the one that the kill has left owed.
	s.want("log", "onetwotwo")
	must(s.t, contains(s.read("recovery"), "Restored"))
	s.wantOnly("out", "a")
	for _, folder := range s.list("state") {
		s.wantOnly("state/" + folder)
	}
}

func TestAFileMountedIntoAReadOnlyFolder(t *testing.T) {
	t.Parallel()
	s := inPlaceSite(t)
	s.write("mounted", "a longer old text")
	s.inNamespace(`mount --bind out out; mount -o remount,bind,ro out; mount --bind mounted out/a
		` + replacedInPlace)
	s.wantReplacedInPlace()
	s.want("mounted", "two")
}

func TestAFileThatConfdMayWriteButNotReplace(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("only root can run confd as another user")
	}
	for name, setUp := range map[string]string{
		"a closed folder":  "chown 65534 out/a",
		"a sticky folder":  "chmod 1777 out; chmod 666 out/a",
		"a read-only mode": "chown 65534 out/a; chmod 400 out/a",
		"another's file":   "chmod 777 out; chown 1234:65534 out/a; chmod 660 out/a",
		"another group":    "chmod 777 out; chown 65534:4321 out/a; chmod 640 out/a",
	} {
		t.Run(name, func(t *testing.T) {
			s := inPlaceSite(t)
			script := `chmod 755 ..; chmod 777 . state; ` + setUp + `; set -- setpriv --reuid 65534 --regid 65534 --clear-groups "$@"
				before=$(stat -c %i:%u:%g:%a out/a); ` + replacedInPlace + `; test $before = $(stat -c %i:%u:%g:%a out/a)`
			p := testserver.StartCmd(t, under(s.command(fileStore("-onetime")...), "sh", "-ec", script, "sh"))
			must(t, equal("the script's exit status", p.Wait(), 0))
			s.wantReplacedInPlace()
		})
	}
}

func TestAModeThatCannotBeSetInPlaceReloadsOnce(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("only root can run confd as another user")
	}
	s := oneResource(t, "mode = '0644'\nreload_cmd = 'echo reload >>log'")
	s.write("out/a", "old")
	script := `chmod 755 ..; chmod 777 .; chmod 666 out/a; export TMPDIR=$PWD
		set -- setpriv --reuid 65534 --regid 65534 --clear-groups "$@"; "$@"; "$@"`
	p := testserver.StartCmd(t, under(s.command(fileStore("-onetime")...), "sh", "-ec", script, "sh"))
	must(t, equal("the script's exit status", p.Wait(), 0))
	s.want("out/a", "one")
	s.want("log", "reload\n")
}
