// Package outdir lays rendered files out under a folder, each at the path of its dest.
package outdir

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/confd/confd/resource"
)

// Tree has files by their slash-separated paths under the folder.
type Tree map[string]resource.File

// New lays files out. A relative dest counts from the folder, and cannot climb out of it.
func New(files []resource.File) (Tree, error) {
	t := Tree{}
	for _, f := range files {
		volume := filepath.VolumeName(f.Dest)
		name := path.Join("/", strings.TrimSuffix(volume, ":"), filepath.ToSlash(f.Dest[len(volume):]))[1:]
		if other, taken := t[name]; taken {
			return nil, fmt.Errorf("the destinations %s and %s would both be written to %s in the output directory; make both absolute", other.Dest, f.Dest, name)
		}
		t[name] = f
	}
	return t, nil
}

// Names returns the paths in order.
func (t Tree) Names() []string { return slices.Sorted(maps.Keys(t)) }

// Write puts the files under dir, which it makes. It follows no symlink out of dir, and refuses to write a real dest.
func (t Tree) Write(dir string) error {
	for name, f := range t {
		if resolved(filepath.Join(dir, name)) == resolved(f.Path) {
			return fmt.Errorf("that would write the real %s, with no check or reload; choose another directory, or run confd -onetime", f.Dest)
		}
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range t.Names() {
		if err := write(root, filepath.FromSlash(name), t[name]); err != nil {
			return fmt.Errorf("cannot write %s under %s: %w", name, dir, err)
		}
	}
	return nil
}

// write makes the file anew, so that it neither keeps a wider mode nor goes through a link.
func write(root *os.Root, name string, f resource.File) error {
	if err := root.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	if err := root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := root.WriteFile(name, f.Content, 0o600); err != nil {
		return err
	}
	return root.Chmod(name, f.Mode.Perm())
}

// resolved follows the symlinks in as much of a file's folder as exists.
func resolved(file string) string {
	file, _ = filepath.Abs(file) // with an error, the two sides fail alike
	folder := filepath.Dir(file)
	if target, err := filepath.EvalSymlinks(folder); err == nil {
		folder = target
	} else if folder != file {
		folder = resolved(folder)
	}
	return filepath.Join(folder, filepath.Base(file))
}
