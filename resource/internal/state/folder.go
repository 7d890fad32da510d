// Package state keeps what confd must remember across a restart: pauses, rejections, which
// stores have had keys, and the history of changes.
package state

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/confd/confd/internal/stage"
)

const (
	version = 1
	// writeGap spaces the writes during a storm, and writeRetry those that fail or are of no urgency.
	writeGap, writeRetry = 100 * time.Millisecond, 30 * time.Second
)

var (
	// ErrBusy says that another process has the folder.
	ErrBusy  = errors.New("another confd is using it")
	errNewer = errors.New("it is from a newer confd")
)

// Folder is the state, in memory and, if it was opened for that, on disk. It is safe for concurrent use.
type Folder struct {
	dir string
	log *slog.Logger
	// lock is nil unless the folder is written.
	lock  *flock.Flock
	wake  chan struct{}
	stop  func()
	write sync.Mutex

	mu sync.Mutex
	summary
	history
	// err is why the last write has failed.
	err error
}

func newFolder(dir string, log *slog.Logger) *Folder {
	return &Folder{dir: dir, log: log, wake: make(chan struct{}, 1), stop: func() {}, summary: newSummary(), history: newHistory()}
}

// Open makes and locks dir. With an error, or if dir is empty, the folder has what could be read and writes nothing.
func Open(dir string, log *slog.Logger) (*Folder, error) {
	f := newFolder(dir, log)
	if dir == "" {
		return f, nil
	}
	lock := flock.New(filepath.Join(dir, "lock"), flock.SetFlag(os.O_CREATE|os.O_RDWR|stage.NoFollow))
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		var locked bool
		if locked, err = lock.TryLock(); err == nil && !locked {
			err = ErrBusy
		}
	}
	if err == nil {
		f.lock = lock
	}
	if err = cmp.Or(err, f.load()); err != nil {
		f.lock = nil
		return f, errors.Join(fmt.Errorf("cannot keep the state in %s: %w", dir, err), lock.Close())
	}
	f.contents.onDisk = true
	closed := make(chan struct{})
	var writer sync.WaitGroup
	writer.Go(func() { f.keepWriting(closed) })
	f.stop = sync.OnceFunc(func() {
		close(closed)
		writer.Wait()
		_ = lock.Close() // the end of the process frees it too
	})
	return f, nil
}

// Read returns the state in dir, which it leaves as it is.
func Read(dir string, log *slog.Logger) (*Folder, error) {
	f := newFolder(dir, log)
	if _, err := os.Lstat(f.path(summaryFile)); errors.Is(err, fs.ErrNotExist) {
		return f, fmt.Errorf("there is no saved confd state in %s: %w", dir, fs.ErrNotExist)
	}
	if err := f.load(); err != nil {
		return f, fmt.Errorf("cannot read the state in %s: %w", dir, err)
	}
	return f, nil
}

func (f *Folder) path(name string) string { return filepath.Join(f.dir, name) }

func (f *Folder) load() error { return cmp.Or(f.loadSummary(), f.loadHistory()) }

// Close writes what is left, and unlocks the folder.
func (f *Folder) Close() { f.stop() }

// Lasting reports whether the state is kept on disk.
func (f *Folder) Lasting() bool { return f.lock != nil }

// Err returns why the folder cannot be written at present, or nil.
func (f *Folder) Err() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.err
}

func (f *Folder) writeSoon() {
	select {
	case f.wake <- struct{}{}:
	default:
	}
}

func (f *Folder) keepWriting(closed <-chan struct{}) {
	for open := true; open; {
		select {
		case <-f.wake:
		case <-time.After(writeRetry):
		case <-closed:
			open = false
		}
		began := time.Now()
		err := cmp.Or(f.saveSummary(!open), f.saveHistory())
		if err != nil {
			err = fmt.Errorf("cannot write the state to %s, so it is kept in memory until a write succeeds: %w", f.dir, err)
		}
		f.mu.Lock()
		last := f.err
		f.err = err
		f.mu.Unlock()
		if err != nil && last == nil {
			f.log.Error(err.Error())
		}
		select {
		case <-time.After(min(max(writeGap, time.Since(began)), time.Second)):
		case <-closed:
		}
	}
}
