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
