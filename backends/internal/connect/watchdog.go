package connect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

// ErrSilent is in the error of a call that a [Watchdog] has ended.
var ErrSilent = errors.New("no answer")

// Watchdog ends calls when their server falls silent. Unlike a deadline, it lets a large
// reply take as long as it needs. Any number of calls may share one.
type Watchdog struct {
	limit time.Duration
	// since is when the silence began, counted from made.
	since atomic.Int64
	made  time.Time
}

// NewWatchdog returns one that allows limit between two bytes.
func NewWatchdog(limit time.Duration) *Watchdog { return &Watchdog{limit: limit, made: time.Now()} }

// Heard notes that bytes have arrived.
func (w *Watchdog) Heard() { w.Excuse(0) }

// Excuse lets the next byte take longer by extra, as in a query that blocks.
func (w *Watchdog) Excuse(extra time.Duration) { w.since.Store(int64(time.Since(w.made) + extra)) }

// Guard returns the context for one call. Pass the call's error through done,
// which replaces it with [ErrSilent] if that was the cause.
func (w *Watchdog) Guard(parent context.Context) (ctx context.Context, done func(error) error) {
	ctx, cancel := context.WithCancelCause(parent)
	var watching sync.WaitGroup
	watching.Go(func() {
		for left := w.limit; left > 0; left = w.limit + time.Duration(w.since.Load()) - time.Since(w.made) {
			select {
			case <-time.After(min(left, w.limit)): // A byte may end an excuse early.
			case <-ctx.Done():
				return
			}
		}
		cancel(fmt.Errorf("%w for %s", ErrSilent, w.limit))
	})
	return ctx, func(err error) error {
		cancel(nil)
		watching.Wait()
		if cause := context.Cause(ctx); err != nil && errors.Is(cause, ErrSilent) {
			return cause
		}
		return err
	}
}

// Reader returns r, whose bytes w then hears.
func (w *Watchdog) Reader(r io.Reader) io.Reader { return heardReader{r, w} }

type heardReader struct {
	reader   io.Reader
	watchdog *Watchdog
}

func (r heardReader) Read(p []byte) (int, error) {
	n, err := r.reader.Read(p)
	if n > 0 {
		r.watchdog.Heard()
	}
	return n, err
}
