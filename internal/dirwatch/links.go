package dirwatch

import (
	"os"
	"path/filepath"
	"strings"
)

// maxLinks ends a circle of symlinks, which stat then reports.
const maxLinks = 40

// follow returns where path leads from dir, which holds no symlink, and the
// symlinks on the way. Unlike [filepath.EvalSymlinks], it needs no target to exist.
func follow(dir, path string) (resolved string, links []string) {
	var todo []string
	enter := func(path string) {
		if filepath.IsAbs(path) {
			volume := filepath.VolumeName(path)
			dir, path = volume+string(filepath.Separator), path[len(volume):]
		}
		todo = append(strings.Split(filepath.ToSlash(path), "/"), todo...)
	}
	for enter(path); len(todo) > 0; {
		next := filepath.Join(dir, todo[0])
		todo = todo[1:]
		if target, err := os.Readlink(next); err == nil && len(links) < maxLinks {
			links = append(links, next)
			enter(target)
		} else {
			dir = next
		}
	}
	return dir, links
}

// workingDir returns the working directory without symlinks, or "." if it is gone.
func workingDir() string {
	dir, err := os.Getwd()
	if err != nil {
		return "."
	}
	dir, _ = follow("", dir)
	return dir
}

// within reports whether path is dir or lies under it.
func within(path, dir string) bool {
	rest, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rest)
}
