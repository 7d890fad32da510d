package stage

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"
)

// parallelSyncs is how many files are synced at once. A file system folds
// concurrent syncs into one journal commit.
const parallelSyncs = 32

// File is new content for a destination, staged beside it if that folder can be written.
type File struct {
	Dest string
	// Path is where the content is while it is not installed.
	Path string
	// Attrs are those that dest will really have.
	Attrs Attrs

	id   string
	stem string // of its work files
	want Attrs
	warn func(error)
	// held keeps the lock of guard.
	held    *os.File
	synced  bool
	syncErr error

	// removal says that it stands for the absence of its destination.
	removal bool
	// stamped says that it is a render, and no copy of what someone else may have written.
	stamped bool
	// inPlace says that dest cannot be renamed over, or would lose its owner by that.
	inPlace   bool
	installed bool
	// reversible is set by a Batch, along with whether there was a file to go back to.
	reversible, existed bool
}

// Write stages content for dest, making dest's folder if need be. What cannot be
// set but leaves the file usable, such as its owner, goes to warn.
func Write(dest string, content []byte, want Attrs, warn func(error)) (*File, error) {
	f := &File{Dest: dest, id: newID(), stem: stem(dest), want: want, warn: warn, stamped: true}
	w, err := f.create()
	if unwritable(err) && writable(dest) {
		w, f.stem, err = createPrivate(dest, kindStaged+f.id)
		f.inPlace = true
	}
	if err != nil {
		return nil, withoutIDs(err)
	}
	return f.write(w, content)
}

// writeAt is Write with a given stem, and no other.
func writeAt(stem, dest string, content []byte, want Attrs) (*File, error) {
	f := &File{Dest: dest, id: newID(), stem: stem, want: want, warn: func(error) {}}
	w, err := f.create()
	if err != nil {
		return nil, err
	}
	return f.write(w, content)
}

func (f *File) create() (*os.File, error) {
	living.Store(f.work(kindStaged), nil) // before a Sweep can see it
	w, err := create(f.work(kindStaged))
	if errors.Is(err, fs.ErrNotExist) {
		if err = makeDir(filepath.Dir(f.stem)); err == nil {
			w, err = create(f.work(kindStaged))
		}
	}
	if err != nil {
		living.Delete(f.work(kindStaged))
	}
	return w, err
}

func (f *File) write(w *os.File, content []byte) (*File, error) {
	f.Path = f.work(kindStaged)
	f.guard(f.want.Mode)
	if err := errors.Join(f.fill(w, content, f.want), w.Close()); err != nil {
		f.Discard()
		return nil, withoutIDs(err)
	}
	return f, nil
}

// Removal returns a file whose installing removes dest.
func Removal(dest string, warn func(error)) *File {
	return &File{Dest: dest, id: newID(), stem: stem(dest), warn: warn, removal: true, synced: true}
}

// Removes reports whether f is a Removal.
func (f *File) Removes() bool { return f.removal }

// makeDir makes dir and its missing parents. Like a file's mode, theirs ignores the
// umask, or a strict one would hide a readable file from its service.
func makeDir(dir string) error {
	err := os.Mkdir(dir, 0o755)
	if parent := filepath.Dir(dir); errors.Is(err, fs.ErrNotExist) && parent != dir {
		if err = makeDir(parent); err == nil {
			err = os.Mkdir(dir, 0o755)
		}
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	// Through a descriptor, so that a symlink put in its place is not followed.
	if made, err := os.OpenFile(dir, os.O_RDONLY|NoFollow, 0); err == nil {
		defer made.Close()
		if info, err := made.Stat(); err == nil && info.IsDir() {
			_ = made.Chmod(info.Mode() | 0o755) // not every file system has modes
		}
	}
	return nil
}

// create makes a file that only confd's user can read, and follows no symlink.
func create(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL|NoFollow, 0o600)
}

// fill opens the file to others only once it has its final owner.
func (f *File) fill(w *os.File, content []byte, want Attrs) error {
	if _, err := w.Write(content); err != nil {
		return err
	}
	startWriteOut(w)
	if f.stamped {
		stamp(w) // while its mode still lets confd's user do that
	}
	if err := chown(w, want); err != nil && !f.inPlace {
		if f.inPlace = disowns(f.Dest, want); !f.inPlace {
			f.warn(ownerError(f.Dest, want, err))
		}
	}
	if err := copyXattrs(f.Dest, w, want.Mode); err != nil {
		f.warn(fmt.Errorf("cannot copy the extended attributes of %s: %w", f.Dest, err))
	}
	if err := w.Chmod(want.Mode); err != nil {
		f.warn(fmt.Errorf("cannot set the mode of %s: %w", f.Dest, errors.Unwrap(err)))
	}
	info, err := w.Stat()
	if err == nil {
		f.Attrs = attrsOf(info)
	}
	if f.inPlace {
		f.foreseeAttrs()
	}
	return err
}

// foreseeAttrs puts in Attrs those of dest's that writing in place will leave, or it would never be in sync.
func (f *File) foreseeAttrs() {
	info, err := os.Lstat(f.Dest)
	if err != nil || !foreign(attrsOf(info)) {
		return
	}
	if had := attrsOf(info); had.UID != os.Geteuid() && f.Attrs.UID == os.Geteuid() {
		f.Attrs = had
	} else if f.Attrs.GID != f.want.GID {
		f.Attrs.GID = had.GID
	}
}

func ownerError(dest string, want Attrs, err error) error {
	return fmt.Errorf("cannot change the owner of %s to uid %d and gid %d: %w; run confd as root, or set the resource's owner and group to confd's own",
		dest, want.UID, want.GID, errors.Unwrap(err))
}

func (f *File) work(kind string) string { return f.stem + kind + f.id }

// Sync writes the files to disk, side by side, so that Install need not.
func Sync(files []*File) {
	if files = slices.DeleteFunc(slices.Clone(files), func(f *File) bool { return f.synced }); len(files) == 1 {
		_ = files[0].sync()
		return
	}
	var syncs errgroup.Group
	syncs.SetLimit(parallelSyncs)
	for _, f := range files {
		syncs.Go(f.sync)
	}
	_ = syncs.Wait() // each file keeps its error for Install
}

// sync goes by name, because a check command may have rewritten the file.
func (f *File) sync() error {
	if !f.synced {
		f.synced, f.syncErr = true, syncFile(f.Path)
		if errors.Is(f.syncErr, fs.ErrPermission) && f.held != nil {
			f.syncErr = f.held.Sync() // its mode bars even its owner
		}
	}
	return f.syncErr
}

// Install puts the file at its destination.
func (f *File) Install() error { return withoutIDs(f.install()) }

func (f *File) install() error {
	if f.installed {
		return nil
	}
	if err := f.sync(); err != nil {
		return err
	}
	if f.existed {
		if err := f.clone(f.work(kindBackup)); err != nil {
			return fmt.Errorf("cannot back up the old %s: %w", f.Dest, err)
		}
	}
	var err error
	if f.removal {
		err = remove(f.Dest)
	} else {
		err = f.move()
	}
	if f.installed = err == nil; f.installed {
		f.unguard() // after a Restore, the journal guards it
	}
	return err
}

// Restore undoes Install for a file in a Batch. It can then be installed again.
func (f *File) Restore() error {
	if !f.installed || !f.reversible {
		return nil
	}
	// Nothing may stop the old file from coming back. If this fails, so does the next Install.
	if !f.removal {
		_ = f.clone(f.Path)
	}
	err := putBack(f.Dest, f.work(kindBackup), f.existed, f.warn)
	f.installed = err != nil
	return err
}

// InSync reports whether installing f would change nothing.
func (f *File) InSync() bool {
	if f.removal {
		return Absent(f.Dest)
	}
	content, err := Read(f.Path)
	if err != nil {
		return false
	}
	dest, err := Compare(f.Dest, content)
	return err == nil && dest.Same && dest.Attrs == f.Attrs
}

// Installed reports whether the file is at its destination.
func (f *File) Installed() bool { return f.installed }

// Keep makes a lasting copy of the staged file and returns its path.
func (f *File) Keep() (string, error) {
	path := f.work("kept-")
	return path, f.copy(f.Path, path)
}

// Discard removes the staged file, if it is still there, and lets go of it.
func (f *File) Discard() {
	if !f.installed && !f.removal {
		_ = os.Remove(f.Path) // Recover removes what is left
	}
	f.unguard()
	living.Delete(f.Path)
}
