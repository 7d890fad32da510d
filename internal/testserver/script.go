package testserver

import (
	"os/exec"
	"strings"
	"testing"
)

// WriteProgram makes an executable script. Another process writes it: a descriptor
// of ours could be inherited by a parallel test's fork, and make it "text file busy".
func WriteProgram(t testing.TB, path, text string) {
	t.Helper()
	cmd := exec.Command("sh", "-c", `cat >"$0" && chmod +x "$0"`, path)
	cmd.Stdin = strings.NewReader(text)
	check(t, cmd.Run())
}
