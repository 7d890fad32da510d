package e2e

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/confd/confd/internal/testserver"
)

// The commands run in one shell. A block that is followed by its output is repeated until it gives that, since a reader is slower than confd.
func TestTutorial(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../docs/tutorial.md")
	must(t, err)
	text := strings.NewReplacer("127.0.0.1:23790", testserver.Addr(t), "127.0.0.1:23800", testserver.Addr(t), "127.0.0.1:8080", testserver.Addr(t)).Replace(string(page))
	s, bin := newSite(t, nil), t.TempDir()
	for name, program := range map[string]string{"etcd": "etcd-3.4", "etcdctl": "etcdctl", "nginx": "nginx", "curl": "curl"} {
		testserver.WriteProgram(t, filepath.Join(bin, name), fmt.Sprintf("#!/bin/sh\nexec '%s' \"$@\"\n", testserver.Program(t, program)))
	}
	s.prependPath(bin + ":" + filepath.Dir(binary))
	cmd := exec.Command("sh")
	cmd.Dir, cmd.Env = s.dir, append(s.env, "CONFD_CONFIG_FILE="+os.DevNull)
	input, err := cmd.StdinPipe()
	must(t, err)
	shell := testserver.StartCmd(t, cmd)
	runs := 0
	run := func(commands, options string) string {
		runs++
		before, end := len(shell.Log()), fmt.Sprintf("end of run %d\n", runs)
		_, err := io.WriteString(input, fmt.Sprintf("set %s\n%secho %s", options, commands, end))
		must(t, err)
		awaitLog(shell, end)
		return shell.Log()[before:]
	}

	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?").FindAllStringSubmatch(text, -1)
	must(t, equal("the number of blocks", len(blocks), strings.Count(text, "```sh")))
	for _, block := range blocks {
		if block[2] == "" {
			run(block[1], "-e")
			continue
		}
		shell.Await(func() error {
			rest := run(block[1], "+e")
			for _, part := range regexp.MustCompile(`\s*[…\n]\s*`).Split(block[2], -1) {
				if err := contains(rest, part); err != nil {
					return err
				}
				_, rest, _ = strings.Cut(rest, part)
			}
			return nil
		})
	}
	s.wantOnly(".")
}
