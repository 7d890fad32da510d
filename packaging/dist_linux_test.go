package packaging

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/confd/confd/internal/testserver"
)

func TestDist(t *testing.T) {
	t.Parallel()
	testserver.Program(t, "nfpm")
	if _, err := exec.LookPath("dpkg"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("dpkg is missing")
	}
	commit, dist, root := head(t), t.TempDir(), t.TempDir()
	run(t, "..", "make", "dist", "TARGETS=linux/"+runtime.GOARCH, "DIST="+dist, "VERSION=", "TAGS=")
	debs, _ := filepath.Glob(filepath.Join(dist, "*.deb"))
	if len(debs) != 1 {
		t.Fatalf("the debs are %q, want one", debs)
	}
	deb := debs[0]

	run(t, root, "dpkg-deb", "--extract", deb, ".")
	confd := filepath.Join(root, "usr/bin/confd")
	recorded := `\d\S+`
	// In a linked worktree, where .git is a file, the Go tool records no commit.
	if info, err := os.Stat("../.git"); err == nil && !info.IsDir() {
		recorded, commit = "devel", "unknown"
	}
	version := wantVersion(t, confd, recorded, commit[:7])
	wantStatic(t, confd)
	wantRender(t, confd, "-config-file", filepath.Join(root, "etc/confd/confd.toml"))
	wantIn(t, read(t, filepath.Join(root, "usr/share/bash-completion/completions/confd")), "confd completion bash")
	wantIn(t, read(t, filepath.Join(root, "usr/lib/systemd/system/confd.service")), "\nExecStart=/usr/bin/confd ")
	number := strings.Replace(version, "devel", "0.0.0-devel", 1)
	number = strings.ReplaceAll(strings.Replace(number, "-", "~", 1), "-", ".")
	wantIn(t, run(t, root, "dpkg-deb", "--field", deb), "\nVersion: "+number+"-1\n")

	name := "confd-" + version + "-linux-" + runtime.GOARCH
	sums := run(t, dist, "sha256sum", "--check", "SHA256SUMS")
	wantIn(t, sums, name+": OK\n"+name+".deb: OK\n"+name+".rpm: OK\n")
	minimal := "confd-minimal" + strings.TrimPrefix(name, "confd")
	wantIn(t, sums, minimal+": OK\n")
	wantMinimal(t, filepath.Join(dist, minimal))
	for _, plugin := range []string{"confd-backend-asg", "confd-backend-heat"} {
		wantIn(t, sums, plugin+strings.TrimPrefix(name, "confd")+": OK\n")
		wantIn(t, run(t, root, filepath.Join(root, "usr/bin", plugin), "describe"), `"watch":false`)
	}

	t.Run("every sample setting is known", func(t *testing.T) {
		sample := regexp.MustCompile(`(?m)^# (\w+ = )`).ReplaceAllString(read(t, "confd.toml"), "$1")
		dir := t.TempDir()
		write(t, filepath.Join(dir, "confd.toml"), sample)
		wantRender(t, confd, "-config-file", filepath.Join(dir, "confd.toml"))
	})
	t.Run("config outlives the package", func(t *testing.T) { wantConfigKept(t, deb) })
}

// wantConfigKept runs dpkg on a root of its own.
func wantConfigKept(t *testing.T, deb string) {
	root := t.TempDir()
	write(t, filepath.Join(root, "var/lib/dpkg/status"), "")
	dpkg := func(args ...string) {
		run(t, root, "env", append([]string{
			"PATH=" + os.Getenv("PATH") + ":/usr/sbin:/sbin", "dpkg", "--root=" + root, "--log=" + filepath.Join(root, "log"),
			"--force-not-root", "--force-script-chrootless",
		}, args...)...)
	}
	dpkg("--install", deb)
	const mine = "# mine\n"
	config, resource := filepath.Join(root, "etc/confd/confd.toml"), filepath.Join(root, "etc/confd/conf.d/app.toml")
	cache, state := filepath.Join(root, "var/cache/confd/keys"), filepath.Join(root, "var/lib/confd/a/history")
	for _, path := range []string{config, resource, cache, state} {
		write(t, path, mine)
	}
	for _, step := range [][]string{{"--install", deb}, {"--remove", "confd"}} {
		dpkg(step...)
		for _, path := range []string{config, resource, cache, state} {
			wantIn(t, read(t, path), mine)
		}
	}
	dpkg("--purge", "confd")
	wantIn(t, read(t, resource), mine)
	for _, path := range []string{cache, state} {
		if _, err := os.Stat(path); err == nil {
			t.Errorf("a purge left %s", path)
		}
	}
}

func wantStatic(t *testing.T, path string) {
	t.Helper()
	file, err := elf.Open(path)
	must(t, err)
	defer file.Close()
	if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		t.Errorf("%s is not static", path)
	}
}

func TestDistRefusesBadInput(t *testing.T) {
	for setting, want := range map[string]string{
		"VERSION=latest":      "write it as 1.2.3",
		"TARGETS=linux-amd64": "write it as linux/amd64",
	} {
		out, err := try("..", "make", "dist", "DIST="+t.TempDir(), setting)
		if err == nil {
			t.Errorf("%s was accepted", setting)
		}
		wantIn(t, out, want)
	}
}

func TestUnitPassesVerify(t *testing.T) {
	t.Parallel()
	analyze := testserver.Program(t, "systemd-analyze")
	tree := filepath.Join(testserver.Root(t), ".cache/debian/systemd-analyze")
	verify := func(unit string) (string, error) {
		dir := t.TempDir()
		// It insists that the program exists.
		write(t, filepath.Join(dir, "confd.service"), strings.Replace(unit, "=/usr/bin/confd ", "=/bin/true ", 1))
		units := dir + ":" + tree + "/lib/systemd/system:" + tree + "/usr/lib/systemd/system"
		return try(dir, "env", "SYSTEMD_UNIT_PATH="+units, "XDG_RUNTIME_DIR="+dir, analyze, "verify", "--man=no", "./confd.service")
	}
	unit := read(t, "confd.service")
	// A warning leaves the exit status at 0.
	if out, err := verify(unit); err != nil || out != "" {
		t.Errorf("systemd-analyze verify: %v\n%s", err, out)
	}
	out, _ := verify(strings.Replace(unit, "WatchdogSec", "WatchdogSecs", 1))
	wantIn(t, out, "WatchdogSecs")
}

func write(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(text), 0o644))
}
