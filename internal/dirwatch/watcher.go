package dirwatch

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"
)

const (
	// firstQuiet is the age asked of a file never seen before. It is short, since
	// scripts write a file and start confd in one breath.
	firstQuiet = 50 * time.Millisecond
	// longestStall is how long a writer that keeps a file open is awaited after its last write.
	longestStall = time.Minute
	// coarsestClock is how long two writes can share one modification time.
	coarsestClock = 2 * time.Second
)

// Watcher follows a tree. It is for one goroutine, which calls Settle, reads the
// files, starts over if Changed, and then calls Wait.
type Watcher struct {
	// quiet is how long a file written in place must rest before it counts as whole.
	quiet time.Duration
	// Poll is the time between scans that catch what raises no event, as on NFS.
	Poll time.Duration

	tree   Tree
	events events
	// seen is the latest scan, and settled the paths in Settle's latest result.
	seen    Listing
	settled map[string]File
	// busy holds when each changed path will have rested enough.
	busy map[string]time.Time
	// young says that a file in seen could change again without stat showing it.
	young bool
}

// New returns a watcher of tree. Last is the listing that the caller last acted
// on, or the zero value. The watcher takes no resources until it has to wait.
func New(tree Tree, last Listing, log *slog.Logger) *Watcher {
	return &Watcher{
		quiet: 250 * time.Millisecond, Poll: time.Second,
		tree: tree, seen: last, settled: byPath(last), busy: map[string]time.Time{},
		events: events{log: log, marks: map[string]mark{}},
	}
}

// Start makes the next scan subscribe to events, instead of the first wait.
func (w *Watcher) Start() { w.events.start() }

// Close ends the subscription.
func (w *Watcher) Close() { w.events.close() }

// Settle lists the tree once no file seems half written: each change was a rename
// into place, or has been followed by quiet. If ctx ends first, it names a busy file.
func (w *Watcher) Settle(ctx context.Context) (Listing, error) {
	for {
		w.observe()
		if len(w.busy) == 0 {
			w.settled = byPath(w.seen)
			w.events.expect(w.seen)
			return w.seen, nil
		}
		rested := slices.MaxFunc(slices.Collect(maps.Values(w.busy)), time.Time.Compare)
		if err := w.Wait(ctx, time.After(time.Until(rested))); err != nil {
			path := slices.Min(slices.Collect(maps.Keys(w.busy)))
			return Listing{}, fmt.Errorf("%s is still being written", path)
		}
	}
}

// Changed reports whether anything has happened since Settle returned, in which
// case what was read in between may be torn.
func (w *Watcher) Changed() bool {
	before := w.seen
	return w.observe() || !w.seen.Equal(before)
}

// Wait returns nil when something may have changed since the last Settle or
// Changed, or when limit, which may be nil, receives.
func (w *Watcher) Wait(ctx context.Context, limit <-chan time.Time) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if w.events.start() {
		return nil // whatever came before raised no event
	}
	poll := time.NewTicker(w.Poll)
	defer poll.Stop()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-limit:
			return nil
		case <-w.events.errors:
			return nil // events were lost
		case event := <-w.events.queue:
			if w.events.record(event, w.seen) {
				return nil
			}
		case <-poll.C:
			if now := w.tree.Scan(); w.events.cover(now) || w.young || !now.Equal(w.seen) {
				return nil
			}
		}
	}
}

// observe scans, works out which files are busy, and reports whether any event concerned the tree.
func (w *Watcher) observe() bool {
	stirred := w.events.drain(w.seen)
	// The clock is read first, so that a slow scan does not count as rest.
	began := time.Now()
	next := w.tree.Scan()
	if w.events.cover(next) {
		next = w.tree.Scan() // a folder may have changed just before its watch began
	}
	first, before, after := w.seen.names == nil, byPath(w.seen), byPath(next)
	w.seen, w.young = next, false
	for path, f := range after {
		if f.stream() {
			continue
		}
		age := time.Since(f.Info.ModTime())
		w.young = w.young || age.Abs() < coarsestClock
		if first && age < firstQuiet {
			w.busy[path] = time.Now().Add(firstQuiet - max(age, 0))
		} else if !first {
			old, existed := before[path]
			w.judge(f, !existed || !f.same(old))
			if rested, busy := w.busy[path]; busy && !rested.After(began) && w.stalled(f) {
				w.busy[path] = time.Now().Add(w.quiet)
			}
		}
	}
	for path, f := range before {
		if _, remains := after[path]; remains {
			continue
		}
		if _, known := w.settled[path]; known {
			w.judge(f, true) // an editor may have moved it aside for a moment
		} else {
			delete(w.busy, path) // the temporary file of a rename
		}
	}
	clear(w.events.marks)
	maps.DeleteFunc(w.busy, func(_ string, rested time.Time) bool { return !rested.After(began) })
	return stirred
}

// stalled reports whether f is quiet only because its writer has paused. The first
// listing does not ask: a script may well hold a finished file open while it runs confd.
func (w *Watcher) stalled(f File) bool {
	return len(w.settled) > 0 && time.Since(f.Info.ModTime()).Abs() < longestStall && openForWriting(f.Real)
}

// judge decides whether f needs rest. Only the event of a rename can spare it that.
func (w *Watcher) judge(f File, differs bool) {
	marks := w.events.marks
	swapped := slices.ContainsFunc(f.links, func(link string) bool { return marks[link] == replaced })
	own := marks[f.Real]
	switch {
	case own == replaced, swapped && own != written:
		delete(w.busy, f.Path)
	case differs, own != unmarked:
		w.busy[f.Path] = time.Now().Add(w.quiet)
	}
}

func byPath(l Listing) map[string]File {
	files := make(map[string]File, len(l.Files))
	for _, f := range l.Files {
		files[f.Path] = f
	}
	return files
}
