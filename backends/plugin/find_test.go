//go:build unix

package plugin

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/confd/confd/backends/internal/conformance"
)

func TestFindAndList(t *testing.T) {
	root := t.TempDir()
	t.Chdir(root)
	at := func(file string) string { return filepath.Join(root, strings.Replace(file, "/", "/"+filePrefix, 1)) }
	for file, mode := range map[string]fs.FileMode{
		"dir/both": 0o755, "bin/both": 0o755, "bin/late": 0o755, "relative/near": 0o755,
		"dir/plain": 0o644, "bin/plain": 0o755, "dir/open": 0o757, "dir/old.bak": 0o755,
	} {
		must(t, os.MkdirAll(filepath.Dir(at(file)), 0o755))
		must(t, os.WriteFile(at(file), nil, mode))
		must(t, os.Chmod(at(file), mode))
	}
	must(t, os.Mkdir(at("dir/folder"), 0o755))
	must(t, os.Symlink("nowhere", at("dir/link")))
	must(t, os.Symlink("bin", "alias"))
	t.Setenv("PATH", "relative::"+root+"/absent:"+root+"/bin:"+root+"/alias")

	for name, want := range map[string]string{"both": "dir/both", "late": "bin/late"} {
		if path, err := Find(name, "dir"); path != at(want) {
			t.Errorf("%s is %q (%v), want %s", name, path, err, want)
		}
	}
	for name, want := range map[string]string{
		"near": "there is no", "plain": "not executable", "open": "everyone can write", "folder": "a directory",
		"link": "broken symlink", "": "cannot name", "../x": "cannot name", "a b": "cannot name",
	} {
		_, err := Find(name, "dir")
		if conformance.WantError(t, err, want); errors.Is(err, fs.ErrNotExist) != (name == "near") {
			t.Errorf("%q is wrongly missing or present: %v", name, err)
		}
	}

	want := [][2]string{
		{"dir/both", ""}, {"bin/both", "hidden by " + at("dir/both")}, {"dir/folder", "a directory"}, {"bin/late", ""},
		{"dir/link", "broken symlink"}, {"dir/old.bak", "cannot name"}, {"dir/open", "everyone can write"},
		{"dir/plain", "not executable"}, {"bin/plain", "hidden by"},
	}
	list := List("dir")
	if len(list) != len(want) {
		t.Fatalf("got %v, want %q", list, want)
	}
	for i, f := range list {
		if f.Path != at(want[i][0]) || f.Name != filepath.Base(want[i][0]) || (f.Err == nil) != (want[i][1] == "") {
			t.Errorf("got %v, want %q", f, want[i])
		} else if f.Err != nil {
			conformance.WantError(t, f.Err, want[i][1])
		}
	}
}
