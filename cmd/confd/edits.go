package main

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/confd/confd/internal/dirwatch"
	"github.com/confd/confd/internal/settings"
)

const (
	// A scan finds the edits that raise no event. The more files, the rarer it is.
	editPoll        = 5 * time.Second
	editPollPerFile = 50 * time.Millisecond
	// longestEdit is how long files may be written before that is mentioned, and SIGHUP goes on.
	longestEdit = 10 * time.Second
)

// edits tells when the config file, a resource or a template has changed and come to rest.
type edits struct {
	changed chan struct{}
	close   func()

	tree dirwatch.Tree
	last atomic.Pointer[dirwatch.Listing] // at rest
	look chan time.Time
	// missed says that a load was put off, which is due even if the files end up as they were.
	missed atomic.Bool
}

// watchEdits reports every edit that is made after it returns.
func watchEdits(s settings.Settings, log *slog.Logger) *edits {
	e := &edits{changed: make(chan struct{}, 1), look: make(chan time.Time, 1), tree: dirwatch.Tree{
		Paths: []string{filepath.Join(s.Confdir, "conf.d"), filepath.Join(s.Confdir, "templates")},
		Match: func(string) bool { return true },
	}}
	if s.ConfigFile != "" {
		e.tree.Paths = append(e.tree.Paths, s.ConfigFile)
	}
	e.last.Store(new(e.tree.Scan()))
	ctx, cancel := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	watching.Go(func() { e.watch(ctx, log) })
	e.close = func() {
		cancel()
		watching.Wait()
	}
	return e
}

func (e *edits) watch(ctx context.Context, log *slog.Logger) {
	w := dirwatch.New(e.tree, *e.last.Load(), log)
	defer w.Close()
	for w.Wait(ctx, e.look) == nil {
		patient, cancel := context.WithTimeout(ctx, longestEdit)
		now, err := w.Settle(patient)
		if cancel(); err != nil && ctx.Err() == nil {
			log.Warn(fmt.Sprintf("Edits to the confdir are not loaded yet, because %v; send SIGHUP to load the files as they are now", err))
			now, err = w.Settle(ctx)
		}
		if err != nil {
			return
		}
		if differs := !now.Equal(*e.last.Swap(&now)); e.missed.Swap(false) || differs {
			select {
			case e.changed <- struct{}{}:
			default:
			}
		}
		w.Poll = editPoll + editPollPerFile*time.Duration(len(now.Files))
	}
}

// settled reports whether the files are as they last were at rest.
func (e *edits) settled() bool {
	if e.tree.Scan().Equal(*e.last.Load()) {
		return true
	}
	e.missed.Store(true)
	select {
	case e.look <- time.Time{}: // there may have been no event
	default:
	}
	return false
}

// awaitRest gives an edit that is under way time to end.
func (e *edits) awaitRest(ctx context.Context) {
	for began := time.Now(); !e.settled() && time.Since(began) < longestEdit && ctx.Err() == nil; {
		time.Sleep(editPollPerFile)
	}
}
