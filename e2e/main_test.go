// Package e2e tests the built binary against real servers.
package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/confd/confd/internal/testserver"
)

var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "confd-e2e")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	// Some tests run it as another user.
	if err := os.Chmod(dir, 0o755); err != nil {
		panic(err)
	}
	binary = filepath.Join(dir, "confd")
	// With the flags of this test, most of confd has been compiled already.
	var flags []string
	info, _ := debug.ReadBuildInfo()
	for _, s := range info.Settings {
		switch s.Key {
		case "-race", "-gcflags", "-trimpath":
			flags = append(flags, s.Key+"="+s.Value)
		}
	}
	if err := build(binary, nil, flags...); err != nil {
		panic(err)
	}
	m.Run()
}

func build(path string, env []string, flags ...string) error {
	cmd := exec.Command("go", slices.Concat([]string{"build", "-ldflags=-s -w", "-o", path}, flags, []string{"../cmd/confd"})...)
	cmd.Env = append(os.Environ(), env...)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("cannot build confd: %w\n%s", err, out)
	}
	return nil
}

// site is a confdir that is also confd's working directory.
type site struct {
	t   *testing.T
	dir string
	env []string
	// state is its STATE_DIRECTORY, which keeps confd out of /var/lib and the home folder.
	state string
}

func newSite(t *testing.T, files map[string]string) *site {
	s := &site{t: t, dir: t.TempDir(), state: t.TempDir()}
	s.env = []string{"PATH=" + os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0 halt_on_error=1", "STATE_DIRECTORY=" + s.state}
	must(t, os.Chmod(s.state, 0o777)) // some tests run confd as another user
	for name, text := range files {
		s.write(name, text)
	}
	return s
}

// newExample copies a folder of conf.d-examples, passing each file through localize.
func newExample(t *testing.T, name string, localize func(string) string) *site {
	s := newSite(t, nil)
	example := os.DirFS(filepath.Join("../conf.d-examples", name))
	must(t, fs.WalkDir(example, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := fs.ReadFile(example, path)
		s.write(path, localize(string(text)))
		return err
	}))
	return s
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *site) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(s.dir, name)
}

// write saves a file by rename, as a careful writer does.
func (s *site) write(name, text string) {
	s.t.Helper()
	path := s.path(name)
	must(s.t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(s.t, os.WriteFile(path+"~", []byte(text), 0o644))
	must(s.t, os.Rename(path+"~", path))
}

// read returns a file's text, or "" if there is none.
func (s *site) read(name string) string {
	text, _ := os.ReadFile(s.path(name))
	return string(text)
}

func (s *site) list(dir string) (names []string) {
	entries, _ := os.ReadDir(s.path(dir))
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func (s *site) prependPath(dir string) { s.env[0] = "PATH=" + dir + ":" + s.env[0][len("PATH="):] }

func (s *site) command(args ...string) *exec.Cmd {
	cmd := exec.Command(binary, append([]string{"-confdir", s.dir, "-config-file", os.DevNull}, args...)...)
	cmd.Dir, cmd.Env = s.dir, s.env
	return cmd
}

// under returns a command that runs cmd as the last arguments of another program.
func under(cmd *exec.Cmd, program string, args ...string) *exec.Cmd {
	outer := exec.Command(program, slices.Concat(args, cmd.Args)...)
	outer.Dir, outer.Env = cmd.Dir, cmd.Env
	return outer
}

func (s *site) start(args ...string) *testserver.Process {
	s.t.Helper()
	return testserver.StartCmd(s.t, s.command(args...))
}

// once runs confd -onetime, checks its exit status and returns its log.
func (s *site) once(want int, args ...string) string {
	s.t.Helper()
	p := s.start(append([]string{"-onetime"}, args...)...)
	if code := p.Wait(); code != want {
		s.t.Fatalf("confd -onetime exited %d, want %d", code, want)
	}
	return p.Log()
}

// await waits until a file holds exactly want.
func (s *site) await(name, want string) {
	s.t.Helper()
	testserver.Eventually(s.t, func() error { return equal(name, s.read(name), want) })
}

func (s *site) want(name, want string) {
	s.t.Helper()
	must(s.t, equal(name, s.read(name), want))
}

func (s *site) wantOnly(dir string, names ...string) {
	s.t.Helper()
	must(s.t, equal("the folder "+dir, strings.Join(s.list(dir), " "), strings.Join(names, " ")))
}

func equal[T comparable](what string, got, want T) error {
	if got != want {
		return fmt.Errorf("%s is %#v, want %#v", what, got, want)
	}
	return nil
}

func contains(log, want string) error {
	if !strings.Contains(log, want) {
		return fmt.Errorf("%q is not in:\n%s", want, log)
	}
	return nil
}

func awaitLog(p *testserver.Process, want string) {
	p.Await(func() error { return contains(p.Log(), want) })
}

func stop(t *testing.T, p *testserver.Process) {
	t.Helper()
	must(t, equal("the exit status after SIGTERM", p.Stop(), 0))
}

// fileStore are the flags for a site whose store is its values.yaml.
func fileStore(more ...string) []string {
	return append([]string{"-backend", "file", "-file", "values.yaml"}, more...)
}
