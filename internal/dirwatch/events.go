package dirwatch

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"sync"

	"github.com/fsnotify/fsnotify"
)

// mark is the last thing that events say has happened to a name.
type mark int

const (
	unmarked mark = iota
	written       // or created, and perhaps not yet whole
	removed
	replaced // by a rename, so whole
)

// queueLength also bounds one drain, so that a flood of events cannot prolong it.
const queueLength = 1024

// events watches folders, never files: a file's watch dies when the file is replaced.
type events struct {
	log     *slog.Logger
	started bool
	warned  bool
	// Without a notifier the channels are nil, and only polling finds changes.
	notifier *fsnotify.Watcher
	queue    <-chan fsnotify.Event
	errors   <-chan error

	watched map[string]bool
	marks   map[string]mark
	// present holds the names of the settled files and their links, less those since removed.
	present  map[string]bool
	previous fsnotify.Event
}

// start reports whether this is its first call.
func (e *events) start() bool {
	if e.started {
		return false
	}
	e.started = true
	notifier, err := fsnotify.NewBufferedWatcher(queueLength)
	if err != nil {
		e.warn(err)
		return true
	}
	e.notifier, e.queue, e.errors = notifier, notifier.Events, notifier.Errors
	return true
}

func (e *events) close() {
	if e.notifier != nil {
		_ = e.notifier.Close()
	}
}

func (e *events) warn(err error) {
	if !e.warned {
		e.warned = true
		e.log.Warn(fmt.Sprintf("Cannot get file events (%v), so changes are found by polling; on Linux, check the fs.inotify limits", err))
	}
}

// cover watches the folders that l depends on, and reports whether any is new.
func (e *events) cover(l Listing) (added bool) {
	if e.notifier == nil {
		return false
	}
	defer e.discardErrors()()
	wanted := maps.Clone(l.folders)
	for name := range l.names {
		wanted[filepath.Dir(name)] = true
	}
	for dir := range e.watched {
		if !wanted[dir] {
			_ = e.notifier.Remove(dir) // it may have gone with its folder
		}
	}
	// Adding again is what revives the watch of a folder that was replaced.
	for dir := range wanted {
		err := e.notifier.Add(dir)
		if err == nil {
			added = added || !e.watched[dir]
			continue
		}
		delete(wanted, dir)
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
			e.warn(fmt.Errorf("%s: %w", dir, err))
		}
	}
	e.watched = wanted
	return added
}

// discardErrors runs until stop is called. fsnotify may send an error while it holds
// the lock that Add needs; what was lost with the error, the next scan finds.
func (e *events) discardErrors() (stop func()) {
	done := make(chan struct{})
	var discarding sync.WaitGroup
	discarding.Go(func() {
		for {
			select {
			case <-e.errors:
			case <-done:
				return
			}
		}
	})
	return func() {
		close(done)
		discarding.Wait()
	}
}

// drain records the events that have arrived, and reports whether any concerns l.
func (e *events) drain(l Listing) (concerned bool) {
	for range len(e.queue) {
		concerned = e.record(<-e.queue, l) || concerned
	}
	return concerned
}

// record marks the event's name and reports true, if it concerns l.
func (e *events) record(event fsnotify.Event, l Listing) bool {
	name := filepath.Clean(event.Name)
	movedHere := e.previous.Has(fsnotify.Rename) && e.previous.Name != event.Name
	e.previous = event
	if !e.watched[name] && !l.concerns(name, event) {
		return false
	}
	switch {
	case event.Has(fsnotify.Remove | fsnotify.Rename):
		e.marks[name] = removed
		delete(e.present, name)
	case event.Has(fsnotify.Create) && (movedHere || e.present[name]):
		// Only a rename makes a name that is already there.
		e.marks[name] = replaced
	case event.Has(fsnotify.Create | fsnotify.Write):
		e.marks[name] = written
	}
	return true
}

// concerns reports whether an event at name can change the listing.
func (l Listing) concerns(name string, event fsnotify.Event) bool {
	base := filepath.Base(name)
	wanted, seen := l.wanted[name]
	switch {
	case l.names[name]:
		return true
	case !l.folders[filepath.Dir(name)] || l.tree.ignores(base) || seen && !wanted:
		return false
	case l.tree.Match(base):
		return true
	case event.Has(fsnotify.Create):
		info, err := os.Stat(name)
		return err == nil && info.IsDir()
	}
	return false
}

// expect notes the names that l has found in place.
func (e *events) expect(l Listing) {
	e.present = map[string]bool{}
	for _, f := range l.Files {
		e.present[f.Real] = true
		for _, link := range f.links {
			e.present[link] = true
		}
	}
}
