package dirwatch

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

// ErrBusy is in the error for files that do not come to rest. Its text is the fix.
var ErrBusy = errors.New("let the writer finish, or have it write another file and rename that into place")

// Read calls read with a settled listing, again and again until nothing has changed during a call, and
// returns the last call's listing and error. The end of waiting stops it from waiting for writers.
func (w *Watcher) Read(ctx, waiting context.Context, read func(Listing) error) (Listing, error) {
	for ctx.Err() == nil {
		late := waiting.Err() != nil
		listing, err := w.Settle(waiting)
		if err != nil {
			return listing, fmt.Errorf("%w; %w", err, ErrBusy)
		}
		if err := read(listing); !w.Changed() {
			return listing, err
		}
		if late {
			return listing, fmt.Errorf("%s changes during every read; %w", strings.Join(w.tree.Paths, " or "), ErrBusy)
		}
	}
	return Listing{}, ctx.Err()
}

// Follow calls load, which uses Read, now and after each change until ctx ends. After a
// failure it waits no longer than pause, since not every cure shows in the files: a new owner, say.
func (w *Watcher) Follow(ctx context.Context, pause time.Duration, load func() error) error {
	w.Start()
	for ctx.Err() == nil {
		var retry <-chan time.Time
		if err := load(); errors.Is(err, ErrBusy) {
			continue // the writer's last event may be past
		} else if err != nil {
			retry = time.After(pause)
		}
		if err := w.Wait(ctx, retry); err != nil {
			return err
		}
	}
	return ctx.Err()
}
