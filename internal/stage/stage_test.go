//go:build unix

package stage

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func staged(t *testing.T, dest, content string, mode os.FileMode) *File {
	t.Helper()
	f, err := Write(dest, []byte(content), Attrs{mode, os.Geteuid(), os.Getegid()}, func(err error) { t.Error(err) })
	must(t, err)
	t.Cleanup(f.Discard)
	return f
}

// wantFiles checks every file of dir, hidden ones included.
func wantFiles(t *testing.T, dir string, want map[string]string) {
	t.Helper()
	got := map[string]string{}
	entries, err := os.ReadDir(dir)
	must(t, err)
	for _, entry := range entries {
		text, _ := os.ReadFile(filepath.Join(dir, entry.Name()))
		got[entry.Name()] = string(text)
	}
	if !maps.Equal(got, want) {
		t.Errorf("the folder holds %q, want %q", got, want)
	}
}

// die lets go of everything, as SIGKILL would.
func die(b *Batch, files ...*File) {
	b.Abandon()
	for _, f := range files {
		f.unguard()
		living.Delete(f.Path)
	}
}

func TestLongAndOddNamesGetDistinctWorkFiles(t *testing.T) {
	dir := t.TempDir()
	want := map[string]string{}
	stems := map[string]bool{}
	for _, name := range []string{strings.Repeat("n", 255), strings.Repeat("n", 254), "a b", "a;b", "a_b", "x.confd-new-0123456789"} {
		dest := filepath.Join(dir, name)
		stems[stem(dest)], want[name] = true, name
		must(t, staged(t, dest, name, 0o644).Install())
	}
	if len(stems) != len(want) {
		t.Errorf("%d names share %d stems", len(want), len(stems))
	}
	wantFiles(t, dir, want)
}

func TestRestoreBringsBackTheVeryFile(t *testing.T) {
	dir := t.TempDir()
	file, link, absent := filepath.Join(dir, "file"), filepath.Join(dir, "link"), filepath.Join(dir, "absent")
	must(t, os.WriteFile(file, []byte("old"), 0o600))
	must(t, os.Symlink("file", link))
	before, _ := os.Stat(file)
	files := []*File{staged(t, file, "1", 0o644), staged(t, link, "2", 0o644), staged(t, absent, "3", 0o644)}
	var b Batch
	must(t, b.Add(files))
	for range 2 {
		for _, f := range files {
			must(t, f.Install())
			must(t, f.Restore())
		}
	}
	must(t, b.Close())
	for _, f := range files {
		f.Discard()
	}
	wantFiles(t, dir, map[string]string{"file": "old", "link": "old"})
	after, _ := os.Stat(file)
	if target, _ := os.Readlink(link); target != "file" || !os.SameFile(before, after) {
		t.Errorf("the link leads to %q; the file is the same: %t", target, os.SameFile(before, after))
	}
}

func TestRecoverFromTheMiddleOfAnInstall(t *testing.T) {
	dir := t.TempDir()
	dest := filepath.Join(dir, "a")
	must(t, os.WriteFile(dest, []byte("old"), 0o644))
	f := staged(t, dest, "new", 0o644)
	var b Batch
	must(t, b.Add([]*File{f}))
	must(t, f.clone(f.work(kindBackup))) // Install dies here
	die(&b, f)
	Recover([]string{dest}, func(err error) { t.Error(err) })
	wantFiles(t, dir, map[string]string{"a": "old"})
}

func TestRecoverAfterEachStep(t *testing.T) {
	const closed = 6
	for steps := range closed + 1 {
		dir := t.TempDir()
		a, b := filepath.Join(dir, "a"), filepath.Join(dir, "b\xff")
		must(t, os.WriteFile(a, []byte("old"), 0o644))
		fa, fb := staged(t, a, "new", 0o644), staged(t, b, "new", 0o644)
		var batch Batch
		for _, step := range []func() error{
			func() error { return batch.Add([]*File{fa, fb}) }, fa.Install, fb.Install, fa.Restore, fa.Install, batch.Close,
		}[:steps] {
			must(t, step())
		}
		warn := func(err error) { t.Error(err) }
		if restored := Recover([]string{a, b}, warn); len(restored) > 0 {
			t.Errorf("a living run's %q were restored", restored)
		}
		die(&batch, fa, fb)
		Recover([]string{a, b}, warn)
		if steps == closed {
			wantFiles(t, dir, map[string]string{"a": "new", "b\xff": "new"})
		} else {
			wantFiles(t, dir, map[string]string{"a": "old"})
		}
	}
}

func TestRecoverFindsTheJournalOfARemovedResource(t *testing.T) {
	dir := t.TempDir()
	gone, kept := filepath.Join(dir, "gone"), filepath.Join(dir, "kept")
	must(t, os.WriteFile(kept, []byte("old"), 0o644))
	files := []*File{staged(t, gone, "new", 0o644), staged(t, kept, "new", 0o644)}
	var batch Batch
	must(t, batch.Add(files))
	for _, f := range files {
		must(t, f.Install())
	}
	die(&batch, files...)
	Recover([]string{kept}, func(err error) { t.Error(err) })
	wantFiles(t, dir, map[string]string{"kept": "old"})
}

// The bytes of format 1, which every later version must read.
func TestRecoverReadsFormat1(t *testing.T) {
	outside := t.TempDir()
	must(t, os.Mkdir(filepath.Join(outside, "in"), 0o755))
	t.Chdir(filepath.Join(outside, "in"))
	files := map[string]string{
		"../other": "kept",
		"a":        "new", ".a.confd-old-0123456789": "old", "b": "new", ".a.confd-owed": `{"version":1}` + "\n",
		".a.confd-batch-0123456789": `{"version":1}
{"dest":"YQ==","id":"0123456789","existed":true}
{"dest":"Yg==","id":"abcdefghij","existed":false}
{"dest":"Li4vb3RoZXI=","id":"klmnopqrst","existed":false}
{"dest":"Yw==","id":"cut sh`,
	}
	for name, text := range files {
		must(t, os.WriteFile(name, []byte(text), 0o600))
	}
	Recover([]string{"a", "b"}, func(err error) { t.Error(err) })
	if !Owed("a") || Owed("b") {
		t.Errorf("owed: a %t, b %t", Owed("a"), Owed("b"))
	}
	must(t, Paid("a"))
	wantFiles(t, ".", map[string]string{"a": "old"})
	wantFiles(t, outside, map[string]string{"in": "", "other": "kept"})
}

func TestRecoverLeavesANewerFormatAlone(t *testing.T) {
	t.Chdir(t.TempDir())
	files := map[string]string{"a": "new", ".a.confd-old-0123456789": "old", ".a.confd-batch-0123456789": `{"version":2}`}
	for name, text := range files {
		must(t, os.WriteFile(name, []byte(text), 0o600))
	}
	var warning error
	Recover([]string{"a"}, func(err error) { warning = err })
	if warning == nil || !strings.Contains(warning.Error(), "newer confd") {
		t.Errorf("got the warning %v", warning)
	}
	wantFiles(t, ".", files)
}

func TestAFolderThatRefusesTheJournalFailsNoOtherFile(t *testing.T) {
	dir := t.TempDir()
	// A missing folder refuses it even to root.
	refused := Removal(filepath.Join(dir, "missing", "a"), func(err error) { t.Error(err) })
	good := staged(t, filepath.Join(dir, "b"), "new", 0o644)
	var batch Batch
	must(t, batch.Add([]*File{refused, good}))
	must(t, good.Install())
	must(t, good.Restore())
	die(&batch, good)
	Recover([]string{good.Dest}, func(err error) { t.Error(err) })
	wantFiles(t, dir, nil)
}

func TestAFailureReadsTheSameAtEachTry(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "file"), nil, 0o644))
	dest := filepath.Join(dir, "file", "dest")
	for name, try := range map[string]func() error{
		"write":   func() error { _, err := Write(dest, nil, Attrs{}, nil); return err },
		"journal": func() error { return new(Batch).Add([]*File{Removal(dest, nil)}) },
		"install": func() error {
			f := staged(t, filepath.Join(dir, "dest"), "", 0o644)
			f.Discard()
			return f.Install()
		},
	} {
		if first, second := try(), try(); first == nil || second == nil || first.Error() != second.Error() {
			t.Errorf("%s: %v, and then %v", name, first, second)
		}
	}
}

func TestRecoverLeavesTheBackupOfALockedDest(t *testing.T) {
	dir := t.TempDir()
	dest := filepath.Join(dir, "b")
	must(t, os.WriteFile(dest, []byte("old"), 0o644))
	var lock Lock
	_, err := lock.Add(dest)
	must(t, err)
	f := staged(t, dest, "new", 0o644)
	var batch Batch
	must(t, batch.Add([]*File{staged(t, filepath.Join(t.TempDir(), "a"), "new", 0o644), f}))
	must(t, f.Install())
	Recover([]string{dest}, func(err error) { t.Error(err) })
	must(t, f.Restore())
	must(t, batch.Close())
	lock.Release()
	f.Discard()
	wantFiles(t, dir, map[string]string{"b": "old"})
}
