//go:build unix

package statedir

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOneConfdirHasOnePlace(t *testing.T) {
	dir := t.TempDir()
	must(t, os.MkdirAll(dir+"/a/b/c", 0o755))
	must(t, os.Symlink("a/b", dir+"/link"))
	t.Chdir(dir + "/link")
	for _, typed := range []string{".", "", "c/..", "../b/", dir + "/link", dir + "//link/../b"} {
		if got, want := Of("", typed), Of("", dir+"/a/b"); got != want {
			t.Errorf("%q: got %v, want %v", typed, got, want)
		}
	}
	if got, want := Of(dir+"/link/new/er", "x"), Of(dir+"/a/b/new/er", "y"); got != want {
		t.Errorf("a folder that is yet to be made: got %v, want %v", got, want)
	}
	if Of("", "/x/a-b").name() == Of("", "/x/a/b").name() {
		t.Error("two confdirs share a name")
	}
}

func TestTheDefaultFolder(t *testing.T) {
	place := Of("", "/no/such/confd")
	name := place.name()
	if !strings.HasPrefix(name, "no-such-confd-") {
		t.Errorf("the name is %s", name)
	}
	for _, c := range []struct{ service, xdg, home, want string }{
		{"/s:/other", "/x", "/h", "/s"},
		{"", "/x", "/h", "/x/confd"},
		{"relative", "relative", "/h", "/h/.local/state/confd"},
	} {
		t.Setenv("STATE_DIRECTORY", c.service)
		t.Setenv("XDG_STATE_HOME", c.xdg)
		t.Setenv("HOME", c.home)
		own := c.want
		if os.Geteuid() == 0 && own != "/s" {
			own = systemRoot
		}
		all := place.Folders()
		if place.Folder() != filepath.Join(own, name) || all[0] != place.Folder() ||
			!slices.Contains(all, filepath.Join(c.want, name)) || !slices.Contains(all, filepath.Join(systemRoot, name)) {
			t.Errorf("%v: got %s and %q", c, place.Folder(), all)
		}
	}
}

func TestOnlyAPrivateTemporaryFolderCounts(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	place := Of(t.TempDir(), "")
	path, err := place.SpareSocket(false)
	must(t, err)
	socket := Socket{path, os.Geteuid()}
	if !strings.HasPrefix(path, os.TempDir()) || !slices.Contains(place.Sockets(false), socket) {
		t.Errorf("%s is not in %v", path, place.Sockets(false))
	}
	must(t, os.Chmod(filepath.Dir(path), 0o777))
	if slices.Contains(place.Sockets(false), socket) {
		t.Error("a folder that all can write is tried")
	}
}
