// Package scaffold is confd init: it makes a small confdir that works.
package scaffold

import (
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

//go:embed all:files
var embedded embed.FS

// Make writes the confdir into dir, and returns its files. If one of them exists, it writes none.
func Make(dir string) (made []string, err error) {
	files, _ := fs.Sub(embedded, "files") // the name is valid
	var existing []string
	_ = fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, _ error) error { // memory cannot fail
		path := filepath.Join(dir, filepath.FromSlash(name))
		if entry.IsDir() {
			return nil
		}
		if _, err := os.Lstat(path); err == nil {
			existing = append(existing, path)
		}
		made = append(made, path)
		return nil
	})
	if len(existing) > 0 {
		return nil, fmt.Errorf("confd init never overwrites files, and found %s; name a new directory, as in confd init demo", strings.Join(existing, ", "))
	}
	if err := os.CopyFS(dir, files); err != nil {
		return nil, fmt.Errorf("cannot create the confdir: %w; name a directory that you may write to", err)
	}
	return made, nil
}
