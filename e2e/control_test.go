package e2e

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/confd/confd/internal/testserver"
	"github.com/confd/confd/resource/status"
)

// controlled has the resource a, which reloads into the file log, and a resource b that shows when a value has been seen.
func controlled(t *testing.T) *site {
	s := oneResource(t, "reload_cmd = 'test ! -e down && cat out/a >>log'\ncheck_cmd = 'test ! -e refuse'")
	s.write("conf.d/b.toml", "[template]\nsrc = 't'\ndest = 'out/b'\nkeys = ['/v']")
	// The path is short, since a socket goes there.
	tmp, err := os.MkdirTemp("", "tmp") //nolint:usetesting // for that reason
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(tmp) })
	must(t, os.Chmod(tmp, 0o777))
	s.env = append(s.env, "TMPDIR="+tmp)
	return s
}

// says fails unless cmd exits with want and prints each of the texts.
func says(cmd *exec.Cmd, want int, texts ...string) error {
	out, _ := cmd.CombinedOutput()
	if err := equal("the exit status", cmd.ProcessState.ExitCode(), want); err != nil {
		return fmt.Errorf("%q: %w:\n%s", cmd.Args, err, out)
	}
	for _, text := range texts {
		if err := contains(string(out), text); err != nil {
			return fmt.Errorf("%q: %w", cmd.Args, err)
		}
	}
	return nil
}

// run is says for a command line whose words have no spaces.
func (s *site) run(line string, want int, texts ...string) {
	s.t.Helper()
	must(s.t, says(s.command(strings.Fields(line)...), want, texts...))
}

func (s *site) eventually(line string, want int, texts ...string) {
	s.t.Helper()
	testserver.Eventually(s.t, func() error { return says(s.command(strings.Fields(line)...), want, texts...) })
}

func (s *site) decode(line string, into any) {
	s.t.Helper()
	out, _ := s.command(strings.Fields(line + " -json")...).Output()
	must(s.t, json.Unmarshal(out, into))
}

// daemon starts one, and waits until it is ready.
func (s *site) daemon(flags ...string) *testserver.Process {
	s.t.Helper()
	p := s.start(fileStore(append(flags, "-watch")...)...)
	must(s.t, says(s.command(append(flags, "status", "-wait", "1m")...), 0))
	return p
}

// set changes the value, and waits until b has it.
func (s *site) set(value string) {
	s.t.Helper()
	s.write("values.yaml", "v: "+value)
	s.await("out/b", value)
}

// as has cmd run by another user, for whom it opens the site.
func (s *site) as(uid string, cmd *exec.Cmd) *exec.Cmd {
	if os.Geteuid() != 0 || runtime.GOOS != "linux" {
		s.t.Skip("it takes root and setpriv to run confd as another user")
	}
	must(s.t, os.Chmod(filepath.Dir(s.dir), 0o755))
	must(s.t, os.Chmod(s.dir, 0o777))
	return under(cmd, "setpriv", "--reuid", uid, "--regid", uid, "--clear-groups")
}

func TestSeeUndoAndHoldAChange(t *testing.T) {
	t.Parallel()
	s := controlled(t)
	early := s.start("status", "-wait", "5m")
	confd := s.daemon()
	must(t, equal("the status of a boot script", early.Wait(), 0))
	s.set("hunter2")
	s.eventually("status", 0, "Ready: 2 of 2")

	var changes []status.Change
	s.decode("history a", &changes)
	must(t, equal("the number of changes", len(changes), 2))
	must(t, equal("that the list has a value", says(s.command("history"), 0, "hunter2") == nil, false))
	s.run("history a", 0, "/v changed", "applied")
	s.run(fmt.Sprint("history a ", changes[0].ID), 0, "# Cause: /v changed", "\n-one\n", "\n+hunter2\n")
	s.run("history a 99", 1, "no change 99")
	s.run("rollback nosuch", 1, "nosuch")

	s.write("refuse", "")
	s.run("rollback a", 1, "the rollback has failed", "To resume: confd resume a")
	s.want("out/a", "hunter2")
	must(t, os.Remove(s.path("refuse")))
	s.run("rollback a", 0, fmt.Sprint("Rolled a back to before change ", changes[0].ID), "To resume: confd resume a -config-file /dev/null -confdir "+s.dir)
	s.want("log", "onehunter2one")
	s.run(fmt.Sprint("rollback a ", changes[1].ID), 0, "already had that content")
	s.set("three")
	s.run("status", 1, "1 paused, first a", "rolled back")
	s.want("out/a", "one")

	s.run("resume a", 0, "Resumed a.")
	s.await("out/a", "three")
	s.eventually("status", 0)
	s.write("down", "")
	s.run(fmt.Sprint("rollback a ", changes[0].ID), 1, fmt.Sprint("back to the files of change ", changes[0].ID), "installed", "reload_cmd")
	s.want("out/a", "hunter2")
	must(t, os.Remove(s.path("down")))
	s.run("resume", 0, "Resumed a.")
	s.run("resume", 0, "Nothing was resumed")
	var result struct {
		Resources []string
		Paused    []status.Resource
	}
	s.decode("pause -for 1h -reason why\x1b[2J", &result)
	must(t, equal("what was paused", fmt.Sprint(result.Resources, len(result.Paused)), "[a b] 2"))
	s.run("status", 1, "(in ", `why\x1b[2J`)
	stop(t, confd)
}

func TestCommandsWhileStoppedAndAfterAKill(t *testing.T) {
	t.Parallel()
	s := controlled(t)
	for _, line := range []string{"status", "history", "pause", "resume", "rollback a", "pause -state-dir new"} {
		s.run(line, 1, "found no running confd and no saved state")
	}
	s.once(0, fileStore()...)
	s.run("diff -backend file -file values.yaml -state-dir new", 0)
	s.wantOnly(s.state)
	s.wantOnly("new")

	confd := s.daemon()
	s.run("pause a -reason before", 0, "Paused a.")
	confd.Kill()
	s.run("status", 1, "Stopped: confd is not running; 1 paused", "before")
	s.run("status -wait 1", 1, "Stopped:")
	s.run("rollback a", 1, "a rollback needs the daemon")
	s.write("values.yaml", "v: two")
	s.once(0, fileStore()...)
	s.want("out/a", "one")
	s.run("history b", 0, "applied")
	s.run("resume a", 0, "Resumed a.", "not running")
	s.run("pause b", 0, "Paused b.", "not running")

	s.write("values.yaml", "v: three")
	confd = s.daemon()
	s.await("out/a", "three")
	must(t, equal("that -onetime speaks of the lock", strings.Contains(s.once(0, fileStore()...), "another confd"), false))
	s.want("out/b", "two")
	stop(t, confd)
}

func TestSecretsAreNotKeptUnlessAskedFor(t *testing.T) {
	t.Parallel()
	for flag, want := range map[string]string{"-cache-secrets=false": "the content is not kept", "-cache-secrets": "\n+one\n"} {
		s := controlled(t)
		s.write("confd.toml", "[[source]]\nbackend = 'file'\nfile = ['values.yaml']\nsecret = true")
		must(t, os.Remove(s.path("conf.d/b.toml")))
		must(t, equal("that it warns", strings.Contains(s.once(0, "-config-file", "confd.toml", "-state-dir", "st", flag), "WARNING"), false))
		s.run("history a 1 -state-dir st", 0, want)
	}
}

func TestTheDaemonIsFoundHoweverItIsNamed(t *testing.T) {
	t.Parallel()
	s := controlled(t)
	s.daemon()
	must(t, os.Symlink(s.dir, s.path("link")))
	s.write("broken.toml", "backend = ")
	for _, flags := range []string{"-confdir .", "-confdir link/", "-confdir conf.d/..", "-config-file broken.toml", "-backend nosuch -strict -config-file gone"} {
		s.run("status "+flags, 0)
	}
	s.run("status -state-dir "+filepath.Join(s.state, s.list(s.state)[0]), 0)
	s.run("status -confdir templates", 1, "found no running confd")

	long := strings.Repeat("long", 40)
	other := controlled(t)
	other.daemon("-state-dir", long)
	if runtime.GOOS == "linux" {
		info, err := os.Stat(other.path(long + "/control.sock"))
		must(t, err)
		must(t, equal("the socket's mode", info.Mode(), fs.ModeSocket|0o600))
	}
}

func TestAnEditedStateDirDoesNotHideTheDaemon(t *testing.T) {
	t.Parallel()
	s := controlled(t)
	s.write("confd.toml", "state_dir = 'first'")
	confd := s.daemon("-config-file", "confd.toml")
	s.write("confd.toml", "state_dir = 'first'\nbackend = ")
	s.eventually("status -config-file confd.toml", 1, "problem: Cannot use the new settings")
	s.write("confd.toml", "state_dir = 'second'")
	awaitLog(confd, "second at the next start")
	s.eventually("pause a -config-file confd.toml", 0, "Paused a.", "is lost when confd restarts")
	s.run("status -state-dir first", 1, "1 paused")
	s.wantOnly("second")
}

func TestStatusAsksAtTheMetricsAddrOfTheFile(t *testing.T) {
	t.Parallel()
	s := controlled(t)
	s.write("confd.toml", fmt.Sprintf("metrics_addr = %q", testserver.Addr(t)))
	confd := s.daemon("-config-file", "confd.toml")
	s.run("status -config-file confd.toml -confdir templates -json", 0, `"ready": true`)
	s.run("pause a -config-file confd.toml", 0)
	stop(t, confd)
	s.run("status -config-file confd.toml", 1, "Stopped: confd is not running; 1 paused", "cannot reach confd")
}

func TestTheSocketAnswersBeforeTheProgramStarts(t *testing.T) {
	t.Parallel()
	s := controlled(t)
	s.write("conf.d/b.toml", s.read("conf.d/b.toml")+"\nrequired_keys = ['/v/late']")
	s.start(fileStore("-watch", "-wait", "5m", "--", "sleep", "300")...)
	s.eventually("status", 1, "Not ready", "out/b")
	s.run("pause a", 0, "Paused a.")
	s.run("history", 0)
}

func TestASecondDaemonLeavesTheFirstItsState(t *testing.T) {
	t.Parallel()
	s := controlled(t)
	noop := s.start(fileStore("-watch", "-noop")...)
	s.eventually("status -noop", 1, "2 out of sync")
	s.run("status", 1, "found no running confd")
	s.wantOnly(s.state)

	first := s.daemon()
	must(t, equal("that the first warns", strings.Contains(first.Log(), "WARNING"), false))
	second := s.start(fileStore("-watch")...)
	awaitLog(second, "another confd is using it")
	s.run("pause a", 0)
	stop(t, second)
	stop(t, noop)
	s.run("status", 1, "Ready: 1 of 2 resources in sync; 1 paused")
}

func TestAReadOnlyStateFolder(t *testing.T) {
	t.Parallel()
	s := controlled(t)
	must(t, os.Chmod(s.state, 0o555))
	command := s.command
	if os.Geteuid() == 0 {
		command = func(args ...string) *exec.Cmd { return s.as("65534", s.command(args...)) }
	}
	confd := testserver.StartCmd(t, command(fileStore("-watch")...))
	must(t, says(command("status", "-wait", "1m"), 0))
	s.set("two")
	s.await("log", "onetwo")
	must(t, says(command("rollback", "a"), 0, "Rolled a back", "keeps its state in memory"))
	s.want("out/a", "one")
	stop(t, confd)
	must(t, equal("how often it says so", strings.Count(confd.Log(), "kept in memory"), 1))
	s.wantOnly(s.state)
}

func TestOtherUsersOfAFolderThatAllCanWrite(t *testing.T) {
	t.Parallel()
	s := controlled(t)
	s.env = append(s.env, "CONFD_STATE_DIR="+s.state)
	confd := testserver.StartCmd(t, s.as("65534", s.command(fileStore("-watch")...)))
	s.run("status -wait 1m", 0)
	must(t, says(s.as("1234", s.command("pause")), 1, "permission denied"))
	// The daemon asks the kernel who calls, whatever the mode says.
	must(t, os.Chmod(filepath.Join(s.state, "control.sock"), 0o666))
	must(t, says(s.as("1234", s.command("history")), 1, "permission denied"))
	s.run("status", 0)
	stop(t, confd)

	s.run("pause a", 0, "not running")
	out, err := exec.Command("find", s.state, "-mindepth", "1", "!", "-uid", "65534").CombinedOutput()
	must(t, err)
	must(t, equal("what root has left", string(out), ""))
	must(t, says(s.as("65534", s.command("status")), 1, "1 paused"))

	// A link to the socket of a third user's confd stands for one that was put there.
	stranger := controlled(t)
	testserver.StartCmd(t, stranger.as("1234", stranger.command(fileStore("-watch", "-state-dir", "st")...)))
	stranger.run("status -wait 1m -state-dir st", 0)
	must(t, os.Symlink(stranger.path("st/control.sock"), filepath.Join(s.state, "control.sock")))
	s.run("pause b", 0, "runs as uid 1234", "not running")
	stranger.run("status -state-dir st", 0)
}

func TestAChangeThatEndsTheProgramIsTakenBack(t *testing.T) {
	t.Parallel()
	s := oneResource(t, "reload_signal = 'HUP'\nhealth_cmd = 'test -e up'")
	confd := s.start(fileStore("-watch", "--", "sh", "-c", `trap 'rm up; exit 3' HUP; touch up; while sleep 0.05; do :; done`)...)
	s.eventually("status", 0)
	confd.Await(func() error { _, err := os.Stat(s.path("up")); return err })
	s.write("values.yaml", "v: fatal")
	must(t, equal("the exit status", confd.Wait(), 3))
	s.want("out/a", "one")
	s.run("history a", 0, "rejected")
}
