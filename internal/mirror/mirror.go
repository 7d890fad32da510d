// Package mirror makes a temporary view of the file system with some files replaced. A check
// can then follow a relative include, as it would from beside dest, while nothing is written there.
package mirror

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/confd/confd/internal/stage"
)

// Mirror is a private folder. It has the new files, the folders above them, and a symlink for all else in those folders.
type Mirror struct{ root string }

// New makes one with these contents and without the removed files. Paths are clean and absolute.
func New(contents map[string][]byte, removed []string) (*Mirror, error) {
	root, err := os.MkdirTemp("", "confd-check-")
	if err != nil {
		return nil, err
	}
	m := &Mirror{root}
	folders, own := map[string]bool{}, map[string]bool{}
	claim := func(path string) error {
		for at := path; !own[at]; at = filepath.Dir(at) {
			own[at], folders[filepath.Dir(at)] = true, true
		}
		return os.MkdirAll(filepath.Dir(m.path(path)), 0o700)
	}
	for path, content := range contents {
		if err = claim(path); err == nil {
			err = os.WriteFile(m.path(path), content, 0o600)
		}
		if err != nil {
			m.Remove()
			return nil, err
		}
	}
	for _, path := range removed {
		_ = claim(path) // if its folder cannot be made, it is not there either
	}
	for folder := range folders {
		entries, _ := os.ReadDir(folder) // it may not exist here
		for _, entry := range entries {
			if path := filepath.Join(folder, entry.Name()); !own[path] {
				_ = os.Symlink(path, m.path(path)) // a check that needs it will say so
			}
		}
	}
	return m, nil
}

func (m *Mirror) path(path string) string {
	volume := filepath.VolumeName(path)
	return filepath.Join(m.root, strings.TrimSuffix(volume, ":"), path[len(volume):])
}

// Stage writes a staged file for one of the contents, with a name as plain as it would have beside dest.
func (m *Mirror) Stage(path string, content []byte, mode fs.FileMode) (*stage.File, error) {
	return stage.Write(m.path(path), content, stage.Attrs{Mode: mode, UID: os.Geteuid(), GID: os.Getegid()}, func(error) {})
}

// Remove deletes the mirror, and follows none of its links.
func (m *Mirror) Remove() { _ = os.RemoveAll(m.root) }
