package connect

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestWatchdog(t *testing.T) {
	const limit = 4 * time.Second
	for name, c := range map[string]struct {
		excuse time.Duration
		bytes  int // one a second
		ends   time.Duration
	}{
		"silence":                {ends: limit},
		"a slow reply":           {bytes: 10, ends: 10*time.Second + limit},
		"a query that blocks":    {excuse: time.Minute, ends: time.Minute + limit},
		"its reply, which stops": {excuse: time.Minute, bytes: 1, ends: time.Second + limit},
	} {
		synctest.Test(t, func(t *testing.T) {
			w := NewWatchdog(limit)
			time.Sleep(time.Hour) // Silence counts only while a call waits.
			if c.excuse > 0 {
				w.Excuse(c.excuse)
			}
			began := time.Now()
			ctx, done := w.Guard(t.Context())
			for range c.bytes {
				time.Sleep(time.Second)
				_, _ = io.ReadAll(w.Reader(strings.NewReader("x")))
			}
			<-ctx.Done()
			if took, err := time.Since(began), done(ctx.Err()); took != c.ends || !errors.Is(err, ErrSilent) {
				t.Errorf("%s: got %v after %s, want silence after %s", name, err, took, c.ends)
			}
		})
	}
}

func TestWatchdogLeavesOtherOutcomes(t *testing.T) {
	for _, want := range []error{nil, context.Canceled} {
		_, done := NewWatchdog(time.Hour).Guard(t.Context())
		if got := done(want); !errors.Is(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}
