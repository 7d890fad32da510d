package dirwatch

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// build makes each "path", "path=content", "folder/" and "link>target" under the working directory.
func build(t *testing.T, items ...string) {
	t.Helper()
	for _, item := range items {
		path, target, isLink := strings.Cut(item, ">")
		path, content, _ := strings.Cut(path, "=")
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if isLink {
			must(t, os.Symlink(target, path))
		} else if !strings.HasSuffix(path, "/") {
			must(t, os.WriteFile(path, []byte(content), 0o644))
		}
	}
}

func tree(paths ...string) Tree {
	return Tree{Paths: paths, Match: func(name string) bool { return !strings.HasSuffix(name, ".log") }}
}

// contents describes a listing as "path=content" words, and "!" for an error.
func contents(l Listing) string {
	var words []string
	for _, f := range l.Files {
		data, _ := os.ReadFile(f.Real)
		words = append(words, strings.TrimSuffix(f.Path+"="+string(data), "="))
	}
	if len(l.Faults) > 0 {
		words = append(words, "!")
	}
	return strings.Join(words, " ")
}

func TestScan(t *testing.T) {
	for name, c := range map[string]struct{ items, paths, want string }{
		"order":         {"d/b d/a.y d/a/z d/.h d/x.log x.log", "x.log d x.log", "x.log d/.h d/a/z d/a.y d/b x.log"},
		"scratch files": {"d/a d/a~ d/.a.swp d/.#a>none d/#a# d/a.bak d/.a.confd-1 d/a___jb_tmp___ d/..x/y", "d", "d/a"},
		"links":         {"o/a=1 f=2 d/f>../f d/o>../o l>d", "l", "l/f=2 l/o/a=1"},
		"loops":         {"beside d/a d/self>. d/up>.. d/x/y>../y d/y/x>../x d/y/b", "d", "d/a d/x/y/b d/y/b"},
		"circle":        {"a>b b>a", "a", "!"},
		"broken link":   {"d/a d/b>none", "d", "d/a !"},
		"filtered link": {"d/a d/b.log>none", "d", "d/a"},
		"dots in links": {"x/y/ x/a=1 l>x/y", "l/../a", "l/../a=1"},
		"ConfigMap halfway through a swap": {
			"d/..1/old=1 d/..2/a=2 d/..2/new=2 d/..2/s/b=2 d/..data>..2 d/a>..data/a d/old>..data/old d/s>..data/s d/own=3",
			"d", "d/a=2 d/new=2 d/own=3 d/s/b=2",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			build(t, strings.Fields(c.items)...)
			if got := contents(tree(strings.Fields(c.paths)...).Scan()); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestScanNamesAMissingPath(t *testing.T) {
	t.Chdir(t.TempDir())
	if faults := tree("no/such").Scan().Faults; len(faults) != 1 || faults[0].Path != "no/such" || !errors.Is(faults[0].Err, fs.ErrNotExist) {
		t.Errorf("got %v", faults)
	}
}

func TestCovers(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	build(t, "d/a", "o/", "d/o>../o", "target", "link>target", "alias>d")
	for path, want := range map[string]bool{
		"d/a": true, "d/new/deep": true, "alias/b": true, "o/b": true, filepath.Join(dir, "d/b"): true,
		"link": true, "target": true, "later": true, "later/b": true,
		"d/b.log": false, "d/.a.confd-1": false, "d/..x/b": false, "dx": false, "other/a": false,
	} {
		if got := tree("d", "link", "later").Covers(path); got != want {
			t.Errorf("Covers(%q) = %t", path, got)
		}
	}
}
