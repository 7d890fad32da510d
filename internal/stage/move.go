package stage

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// cannotRename reports whether err says that dest can at best be written in place: it is a mount
// point, its folder is closed to confd, or it is another user's in a folder such as /tmp.
func cannotRename(err error) bool {
	return errors.Is(err, syscall.EBUSY) || errors.Is(err, syscall.EXDEV) || unwritable(err)
}

// move puts the staged file at its destination.
func (f *File) move() error {
	if !f.inPlace {
		err := os.Rename(f.Path, f.Dest)
		if !cannotRename(err) || !writable(f.Dest) {
			return err
		}
		// A backup that is a link to dest would be overwritten along with it.
		if f.inPlace = true; f.existed {
			if err := f.clone(f.work(kindBackup)); err != nil {
				return err
			}
		}
	}
	return overwrite(f.Path, f.Dest, &f.want, f.warn)
}

// overwrite moves src into dest, with the attributes of src unless others are given. It claims any
// extra space first, so that a full disk leaves the old bytes, and it never passes through an empty file.
func overwrite(src, dest string, attrs *Attrs, warn func(error)) error {
	content, want, err := readFile(src)
	if err != nil {
		return err
	}
	w, err := openToWrite(dest)
	if err != nil {
		return err
	}
	defer w.Close()
	info, err := w.Stat()
	if err != nil {
		return err
	}
	shared := min(info.Size(), int64(len(content)))
	had := attrsOf(info)
	if attrs != nil {
		want = *attrs
	} else if os.Geteuid() > 0 {
		want.UID, want.GID = had.UID, had.GID // its copy could not be given to them
	}
	if had != want {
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
	if attrs != nil { // an old version may not be confd's
		withWriteBit(w, func() { stamp(w) })
	}
	if err := w.Sync(); err != nil {
		return err
	}
	return remove(src)
}

// openToWrite also opens a file of confd's user whose mode is read-only.
func openToWrite(path string) (w *os.File, err error) {
	open := func() { w, err = os.OpenFile(path, os.O_WRONLY|NoFollow, 0) }
	if open(); errors.Is(err, fs.ErrPermission) {
		if r, _, rerr := openRegular(path); rerr == nil {
			defer r.Close()
			withWriteBit(r, open)
		}
	}
	return w, err
}

// withWriteBit lets f's owner write it for as long as do takes.
func withWriteBit(f *os.File, do func()) {
	if info, err := f.Stat(); err == nil && info.Mode()&0o200 == 0 && f.Chmod(info.Mode()|0o200) == nil {
		defer f.Chmod(info.Mode()) //nolint:errcheck // it has just worked
	}
	do()
}

// disowns reports whether a rename would take from dest an owner or group that writing in place keeps.
func disowns(dest string, want Attrs) bool {
	info, err := os.Lstat(dest)
	if err != nil {
		return false
	}
	had := attrsOf(info)
	if had.UID == os.Geteuid() {
		had.Mode = want.Mode // its owner can set that in place
	}
	return had == want && foreign(had) && writable(dest)
}

// clone gives the present dest a second name. A hard link costs no space and keeps every
// attribute; where there can be none, it copies.
func (f *File) clone(name string) error {
	if err := remove(name); err != nil {
		return err
	}
	if target, err := os.Readlink(f.Dest); err == nil {
		return os.Symlink(target, name)
	}
	if !f.inPlace && !pinned(f.Dest) && os.Link(f.Dest, name) == nil {
		return nil
	}
	return f.copy(f.Dest, name)
}

// pinned reports whether a sticky folder keeps confd's user from removing any name of the file.
func pinned(path string) bool {
	others := func(path string, mode fs.FileMode) bool {
		info, err := os.Stat(path)
		return err == nil && attrsOf(info).UID != os.Geteuid() && info.Mode()&mode == mode
	}
	return os.Geteuid() > 0 && others(filepath.Dir(path), fs.ModeSticky) && others(path, 0)
}

// copy copies src, a version of dest, to name, which appears whole or not at all.
func (f *File) copy(src, name string) error {
	content, attrs, err := readFile(src)
	if err != nil {
		return err
	}
	c, err := writeAt(f.stem, f.Dest, content, attrs)
	if err != nil {
		return err
	}
	defer c.Discard()
	if err := c.sync(); err != nil {
		return err
	}
	return os.Rename(c.Path, name)
}

// putBack undoes the installing of a file.
func putBack(dest, backup string, existed bool, warn func(error)) (err error) {
	if !existed {
		err = remove(dest)
	} else if copiedFromForeign(backup, dest) {
		err = overwrite(backup, dest, nil, warn)
	} else if err = os.Rename(backup, dest); err == nil {
		err = remove(backup) // a rename between two links to one file leaves both
	} else if cannotRename(err) {
		err = overwrite(backup, dest, nil, warn)
	}
	if err != nil {
		return fmt.Errorf("cannot restore %s: %w", dest, err)
	}
	return nil
}

// copiedFromForeign reports whether backup is a copy that could not be given the owner and group of dest.
func copiedFromForeign(backup, dest string) bool {
	b, err := os.Lstat(backup)
	if err != nil || !b.Mode().IsRegular() || foreign(attrsOf(b)) {
		return false
	}
	d, err := os.Lstat(dest)
	return err == nil && foreign(attrsOf(d)) && writable(dest)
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
	f, err := os.OpenFile(path, os.O_RDONLY|NoFollow, 0)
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
