// Package packaging tests what users install. Its builds use the flags of
// `make build`, so that they share compiled packages and only link.
package packaging

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/confd/confd/internal/testserver"
)

func TestInstallFromClone(t *testing.T) {
	t.Parallel()
	commit := head(t)
	clone, bin := t.TempDir(), t.TempDir()
	run(t, clone, "git", "clone", "--quiet", "--depth=1", "--no-tags", "file://"+testserver.Root(t), ".")
	install := func() string {
		run(t, clone, "env", "CGO_ENABLED=0", "GOBIN="+bin, "go", "install", "-trimpath", "-buildvcs=auto", "-ldflags=-s -w", "./cmd/confd")
		return filepath.Join(bin, "confd")
	}
	wantVersion(t, install(), `0\.0\.0-\d{14}-`+commit[:12], commit[:7])

	run(t, clone, "git", "update-ref", "refs/tags/v1.2.3", "HEAD")
	confd := install()
	must(t, os.RemoveAll(clone))
	wantVersion(t, confd, `1\.2\.3`, commit[:7])
	wantRender(t, confd)
}

// The Dockerfile's own command runs on a source tree with no history.
func TestDockerBuildCommand(t *testing.T) {
	t.Parallel()
	head(t)
	command := regexp.MustCompile(`(?m)^RUN (.* go build .*)$`).FindStringSubmatch(read(t, "../Dockerfile"))
	if command == nil {
		t.Fatal("the Dockerfile has no go build")
	}
	src := t.TempDir()
	run(t, "..", "sh", "-c", `git archive HEAD | tar -xC "$1"`, "sh", src)
	run(t, src, "env", "VERSION=v1.2.3-rc1", "TAGS=", "sh", "-c", command[1])
	wantVersion(t, filepath.Join(src, "bin/confd"), `1\.2\.3-rc1`, "unknown")
	wantIn(t, run(t, src, "bin/confd", "backends"), "etcd")
	run(t, src, "env", "TAGS=minimal", "sh", "-c", command[1])
	wantMinimal(t, filepath.Join(src, "bin/confd"))

	if hidden := run(t, "..", "git", "ls-files", "--cached", "--ignored", "--exclude-from=.dockerignore"); hidden != "" {
		t.Errorf("without these files the image's version would be dirty:\n%s", hidden)
	}
}

func wantMinimal(t *testing.T, confd string) {
	t.Helper()
	wantRender(t, confd)
	out, _ := try(".", confd, "keys", "-backend", "etcd", "-config-file", os.DevNull)
	wantIn(t, out, "this build leaves out the etcd backend")
}

// head returns the checkout's commit.
func head(t *testing.T) string {
	t.Helper()
	if _, err := os.Stat("../.git"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("this is not a Git checkout")
	}
	return strings.TrimSpace(run(t, "..", "git", "rev-parse", "HEAD"))
}

// wantVersion matches -version against two patterns, and returns the bare version.
func wantVersion(t *testing.T, confd, version, commit string) string {
	t.Helper()
	line := run(t, t.TempDir(), confd, "-version")
	match := regexp.MustCompile(`^confd (` + version + `) \(Git SHA: ` + commit + `, Go Version: go.+\)\n$`).FindStringSubmatch(line)
	if match == nil {
		t.Fatalf("-version says %q, want %s and %s", line, version, commit)
	}
	return match[1]
}

// wantRender renders the README's example, outside the checkout.
func wantRender(t *testing.T, confd string, flags ...string) {
	t.Helper()
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("../conf.d-examples/hello")))
	flags = append([]string{"-onetime", "-config-file", os.DevNull, "-confdir", ".", "-backend", "file", "-file", "values.yaml"}, flags...)
	if log := run(t, dir, confd, flags...); strings.Contains(log, "WARNING") {
		t.Errorf("confd warned:\n%s", log)
	}
	wantIn(t, read(t, filepath.Join(dir, "out/hello.conf")), "name = Corner Shop\ndatabase = db.example.com:5432\n")
}

func try(dir, program string, args ...string) (string, error) {
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "STATE_DIRECTORY="+filepath.Join(dir, ".state"))
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	out, err := try(dir, program, args...)
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, out)
	}
	return out
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func wantIn(t *testing.T, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Errorf("%q is not in:\n%s", want, text)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
