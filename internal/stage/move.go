package stage

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
)

// move renames src to dest. A dest that is a mount point is written in place.
func move(src, dest string, warn func(error)) error {
	err := os.Rename(src, dest)
	if !errors.Is(err, syscall.EBUSY) {
		return err
	}
	if err := overwrite(src, dest, warn); err != nil {
		return err
	}
	return remove(src)
}

// overwrite copies src into dest. It claims any extra space first, so that a full
// disk leaves the old bytes, and it never passes through an empty file.
func overwrite(src, dest string, warn func(error)) error {
	content, want, err := readFile(src)
	if err != nil {
		return err
	}
	w, err := os.OpenFile(dest, os.O_WRONLY|noFollow, 0)
	if err != nil {
		return err
	}
	defer w.Close()
	info, err := w.Stat()
	if err != nil {
		return err
	}
	shared := min(info.Size(), int64(len(content)))
	if had := attrsOf(info); had != want {
		if err := chown(w, want); err != nil {
			warn(ownerError(dest, want, err))
		}
		if err := w.Chmod(want.Mode); err != nil && had.Mode != want.Mode {
			warn(err)
		}
	}
	if _, err := w.WriteAt(content[shared:], shared); err != nil {
		return errors.Join(err, w.Truncate(info.Size()))
	}
	if _, err := w.WriteAt(content[:shared], 0); err != nil {
		return err
	}
	if err := w.Truncate(int64(len(content))); err != nil {
		return err
	}
	return w.Sync()
}

// clone gives src, a version of dest, a second name. A hard link costs no space
// and keeps every attribute; where there can be none, it copies.
func clone(src, name, dest string) error {
	if err := remove(name); err != nil {
		return err
	}
	if target, err := os.Readlink(src); err == nil {
		return os.Symlink(target, name)
	}
	if os.Link(src, name) == nil {
		return nil
	}
	return copyFile(src, name, dest)
}

// copyFile copies src, a version of dest, to name, which appears whole or not at all.
func copyFile(src, name, dest string) error {
	content, attrs, err := readFile(src)
	if err != nil {
		return err
	}
	f, err := Write(dest, content, attrs, func(error) {})
	if err != nil {
		return err
	}
	defer f.Discard()
	if err := f.sync(); err != nil {
		return err
	}
	return os.Rename(f.Path, name)
}

// putBack undoes the installing of the staged file with this id.
func putBack(dest, id string, existed bool, warn func(error)) error {
	var err error
	if existed {
		backup := stem(dest) + kindBackup + id
		if err = move(backup, dest, warn); err == nil {
			err = remove(backup) // a rename between two links to one file leaves both
		}
	} else {
		err = remove(dest)
	}
	if err != nil {
		return fmt.Errorf("cannot restore %s: %w", dest, err)
	}
	return nil
}

func readFile(path string) ([]byte, Attrs, error) {
	r, info, err := openRegular(path)
	if err != nil {
		return nil, Attrs{}, err
	}
	defer r.Close()
	content, err := io.ReadAll(r)
	return content, attrsOf(info), err
}

// openRegular opens a regular file, and nothing that someone else with access to
// the folder may have put in its place, such as a symlink or a pipe.
func openRegular(path string) (*os.File, fs.FileInfo, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|noFollow, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a regular file", path)
	}
	if err != nil {
		f.Close()
		return nil, nil, err
	}
	return f, info, nil
}

// remove is os.Remove for a file that may be gone already.
func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
