//go:build unix

package preview

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/confd/confd/resource"
)

func printed(t *testing.T, b resource.Preview, colour bool) string {
	t.Helper()
	var out strings.Builder
	if err := Print(&out, b, colour); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestPrint(t *testing.T) {
	old, next := resource.Attrs{Mode: 0o644, GID: 54321}, resource.Attrs{Mode: 0o750 | fs.ModeSetgid, UID: 54320, GID: 54321}
	got := printed(t, resource.Preview{
		Files: []resource.PreviewFile{
			{Dest: "/a", Old: []byte("x\ny\n"), New: []byte("x\nz"), OldAttrs: old, NewAttrs: next, Check: "test -s x"},
			{Dest: "/b", New: []byte("\x00\x01"), NewAttrs: old, Created: true},
			{Dest: "/c", Old: []byte("x\n"), OldAttrs: old, Removed: true},
		},
		Commands: []resource.PreviewCommand{{Key: "verify_cmd", Line: "one\n--- two\n"}, {Key: "reload_signal", Line: "HUP"}},
	}, false)
	want := `# /a: mode 0644 -> 2750
# /a: owner root:54321 -> 54320:54321
--- /a
+++ /a
@@ -1,2 +1,2 @@
 x
-y
+z
\ No newline at end of file
# would run check_cmd: test -s x
# /b: new file, mode 0644, owner root:54321
# /b: binary content differs, 0 -> 2 bytes
# /c: removed
--- /c
+++ /dev/null
@@ -1,1 +0,0 @@
-x
# would run verify_cmd: one
#   --- two
# would send reload_signal: HUP
`
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestATerminalSeesControlCharacters(t *testing.T) {
	got := printed(t, resource.Preview{Files: []resource.PreviewFile{{Dest: "a\x1b", New: []byte("\té\x1b[2J\u202e\x9b\r\n")}}}, true)
	for _, want := range []string{`+++ "a\033"`, "\x1b[32m+\té" + `\x1b[2J\u202e\x9b\r` + "\x1b[m\n"} {
		if !strings.Contains(got, want) {
			t.Errorf("%q lacks %q", got, want)
		}
	}
}

func TestNoColourOffATerminal(t *testing.T) {
	t.Setenv("TERM", "xterm")
	t.Setenv("NO_COLOR", "")
	null, err := os.Open(os.DevNull)
	if err != nil {
		t.Fatal(err)
	}
	defer null.Close()
	if Colour(null) {
		t.Error("a device that is no terminal gets colour")
	}
}

// numbered returns 100,000 lines, of which every nth has the mark.
func numbered(mark string, n int) (text []byte) {
	for i := range 100_000 {
		if i%n == 0 {
			text = append(text, mark...)
		}
		text = fmt.Appendf(text, "line %d\n", i)
	}
	return text
}

func TestPatchAcceptsTheOutput(t *testing.T) {
	if version, _ := exec.Command("patch", "--version").Output(); !bytes.Contains(version, []byte("GNU")) {
		t.Skip("needs GNU patch")
	}
	files := []resource.PreviewFile{
		{Dest: "plain", Old: []byte("a\nb"), New: []byte("-- a\nb\n"), Check: "x\n--- plain\n+++ plain\n@@ -1 +1 @@"},
		{Dest: "a b;\"é\\\n", Old: []byte("a\r\nb\r\n"), New: []byte("a\r\nc\r\n")},
		{Dest: "new", New: []byte("x"), Created: true},
		{Dest: "gone", Old: []byte("x\n"), Removed: true},
		{Dest: "large", Old: numbered("", 1), New: numbered("x", 1000)},
	}
	dir := t.TempDir()
	for _, f := range files {
		if f.Created {
			continue
		}
		if err := os.WriteFile(filepath.Join(dir, f.Dest), f.Old, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	patch := exec.Command("patch", "-p0", "--batch")
	patch.Dir, patch.Stdin = dir, strings.NewReader(printed(t, resource.Preview{Files: files}, false))
	if out, err := patch.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for _, f := range files {
		if got, err := os.ReadFile(filepath.Join(dir, f.Dest)); !bytes.Equal(got, f.New) || (err != nil) != f.Removed {
			t.Errorf("%q holds %.40q (%v)", f.Dest, got, err)
		}
	}
}

func BenchmarkPrint(b *testing.B) {
	for _, every := range []int{1, 2, 1000} {
		batch := resource.Preview{Files: []resource.PreviewFile{{Dest: "a", Old: numbered("", 1), New: numbered("x", every)}}}
		b.Run(fmt.Sprintf("one line in %d", every), func(b *testing.B) {
			for b.Loop() {
				_ = Print(io.Discard, batch, false)
			}
		})
	}
}
