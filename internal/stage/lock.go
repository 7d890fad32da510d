package stage

import (
	"errors"
	"io/fs"
	"os"
	"runtime"
	"slices"
)

// ErrLocked says that another confd has a file at dest that may have to go back.
var ErrLocked = errors.New("another confd is changing this file")

// Lock keeps other confds from a set of dests. Each gets a lock file, and those are links to
// one file where they can be, so that any number costs one descriptor. The zero value is empty.
type Lock struct {
	held  []*os.File
	paths []string
}

// Locked reports whether dest has a lock file, so that what it holds may not be final.
func Locked(dest string) bool { return findWork(dest, kindLock) != "" }

// Add locks dest. Stale says that the lock was a killed run's, whose batch is then yet to be recovered.
func (l *Lock) Add(dest string) (stale bool, err error) {
	path := findWork(dest, kindLock)
	if stale = path != ""; !stale {
		if path, err = l.create(dest); errors.Is(err, fs.ErrExist) {
			return false, ErrLocked
		} else if err != nil {
			return false, err
		}
	}
	if !l.holds(path) {
		f, _, err := openRegular(path)
		if errors.Is(err, fs.ErrNotExist) {
			return false, ErrLocked // until this moment
		} else if err != nil {
			return false, err
		}
		// Its holder may have removed it between the open and the lock.
		if l.held = append(l.held, f); !tryLock(f) || !l.holds(path) {
			l.held = l.held[:len(l.held)-1]
			f.Close()
			return false, ErrLocked
		}
	}
	l.paths = append(l.paths, path)
	return stale, nil
}

func (l *Lock) create(dest string) (string, error) {
	path := stem(dest) + kindLock
	if len(l.held) > 0 && os.Link(l.held[len(l.held)-1].Name(), path) == nil {
		return path, nil
	}
	w, err := create(path)
	if unwritable(err) {
		w, _, err = createPrivate(dest, kindLock)
	}
	if err != nil {
		return "", err
	}
	_ = w.Chmod(0o644) // another user's confd must open it to see whether it is stale
	return w.Name(), w.Close()
}

func (l *Lock) holds(path string) bool {
	now, err := os.Lstat(path)
	return err == nil && slices.ContainsFunc(l.held, func(f *os.File) bool {
		held, err := f.Stat()
		return err == nil && os.SameFile(now, held)
	})
}

// Release unlocks all of the dests.
func (l *Lock) Release() {
	paths := l.paths
	if runtime.GOOS == "windows" { // which cannot remove an open file
		l.Abandon()
	}
	for _, path := range paths {
		_ = remove(path) // the next to want it finds it stale
	}
	l.Abandon()
}

// Abandon leaves the locks stale, so that whoever takes one next recovers its batch.
func (l *Lock) Abandon() {
	for _, f := range l.held {
		f.Close()
	}
	*l = Lock{}
}
