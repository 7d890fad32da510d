package e2e

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/confd/confd/internal/testserver"
)

func TestAReloadCanAskTheTerminal(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("script"); err != nil {
		t.Skip("script(1) is needed for a terminal")
	}
	s := oneResource(t, `reload_cmd = "read answer </dev/tty; echo $answer >log"`)
	confd := s.command(fileStore("-onetime")...)
	cmd := exec.Command("script", "-qec", "'"+strings.Join(confd.Args, "' '")+"'", "/dev/null")
	cmd.Dir, cmd.Env, cmd.Stdin = confd.Dir, confd.Env, strings.NewReader("typed\n")
	must(t, equal("the exit status", testserver.StartCmd(t, cmd).Wait(), 0))
	s.want("log", "typed\n")
}
