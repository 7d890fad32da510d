package cases

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/confd/confd/internal/dirwatch"
	"github.com/confd/confd/internal/outdir"
	"github.com/confd/confd/internal/preview"
)

// expected is the folder of that name, with its files by slash-separated path.
type expected struct {
	dir   string
	files map[string][]byte
}

// readExpected leaves out what editors and git leave in a folder, unless it is among the files that were rendered.
func readExpected(dir string, got outdir.Tree) (expected, error) {
	e := expected{dir, map[string][]byte{}}
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		return e, nil
	}
	root := os.DirFS(dir)
	return e, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if _, rendered := got[name]; rendered || !dirwatch.IsLeftover(entry.Name()) && !slices.Contains([]string{".gitkeep", ".gitattributes"}, entry.Name()) {
			e.files[name], err = fs.ReadFile(root, name)
		}
		return err
	})
}

func (e expected) path(name string) string { return filepath.Join(e.dir, filepath.FromSlash(name)) }

func (e expected) surplus(got outdir.Tree) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(e.files)), func(name string) bool {
		_, rendered := got[name]
		return rendered
	})
}

// compare reports whether the files are as expected. Unless whole, a failure has been told that may account for those that are missing.
func (e expected) compare(got outdir.Tree, whole bool, report *preview.Report) bool {
	same := true
	for _, name := range got.Names() {
		want, exists := e.files[name]
		switch content := got[name].Content; {
		case exists && bytes.Equal(want, content):
			continue
		case !exists:
			report.Note("%s is rendered, but the expected file %s does not exist", got[name].Dest, e.path(name))
			report.Diff(os.DevNull, got[name].Dest, nil, content)
		case bytes.Equal(plain(want), plain(content)):
			report.Note("%s differs from %s only in line endings or a byte-order mark; if git has changed them, put * -text in tests/.gitattributes", got[name].Dest, e.path(name))
		default:
			report.Diff(e.path(name), got[name].Dest, want, content)
		}
		same = false
	}
	if whole {
		for _, name := range e.surplus(got) {
			report.Note("%s is expected, but no resource renders it", e.path(name))
			same = false
		}
	}
	if !same {
		report.Note("if the new files are right, run confd test -update")
	}
	return same
}

func plain(text []byte) []byte {
	return bytes.ReplaceAll(bytes.TrimPrefix(text, []byte("\ufeff")), []byte("\r\n"), []byte("\n"))
}

// update makes the folder hold got. It touches only the files that differ.
func (e expected) update(got outdir.Tree, report *preview.Report) (verdict string, err error) {
	surplus, changed := e.surplus(got), outdir.Tree{}
	for name, f := range got {
		if want, exists := e.files[name]; !exists || !bytes.Equal(want, f.Content) {
			f.Mode = 0o644
			changed[name] = f
		}
	}
	if len(surplus)+len(changed) == 0 {
		return ok, nil
	}
	for _, name := range surplus {
		if err := os.Remove(e.path(name)); err != nil {
			return fail, err
		}
		report.Note("removed %s", e.path(name))
		for name = path.Dir(name); name != "." && os.Remove(e.path(name)) == nil; { // the folders that are left empty
			name = path.Dir(name)
		}
	}
	if err := changed.Write(e.dir); err != nil {
		return fail, err
	}
	for _, name := range changed.Names() {
		report.Note("wrote %s", e.path(name))
	}
	return updated, nil
}
