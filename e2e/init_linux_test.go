package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/confd/confd/internal/testserver"
)

func TestAsPID1ItReapsOrphansAndNotItsCommands(t *testing.T) {
	t.Parallel()
	// Each check leaves orphans that end at about the time when it does.
	s := oneResource(t, `check_cmd = "for i in 1 2 3 4 5; do (true &); done; ! grep -q bad {{.src}} || exit 9"`)
	cmd := s.command(fileStore("-watch", "--", "sh", "-c", `
		until [ -e count ]; do sleep 0.02; done
		while grep -qs '^State:.Z' /proc/[0-9]*/status; do sleep 0.02; done
		tr '\0' ' ' </proc/1/cmdline >init
		exit 5`)...)
	confd := testserver.StartCmd(t, under(cmd, "unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"))
	s.await("out/a", "one")
	for i := range 3 {
		s.write("values.yaml", fmt.Sprint("v: good", i))
		s.await("out/a", fmt.Sprint("good", i))
	}
	s.write("values.yaml", "v: bad")
	awaitLog(confd, "exit status 9")
	s.write("values.yaml", "v: last")
	s.await("out/a", "last")
	s.write("count", "")
	must(t, equal("the exit status", confd.Wait(), 5))
	must(t, contains(s.read("init"), binary))
	must(t, equal("failed checks", strings.Count(confd.Log(), "Cannot update"), 1))
}
