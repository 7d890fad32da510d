package backends

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// restarting is a store that ends all watches at down, and takes new ones from up on.
type restarting struct {
	Backend
	down, up time.Time

	mu   sync.Mutex
	back []time.Duration
}

func (b *restarting) Watch(ctx context.Context, _ []string, sink Sink) error {
	if time.Now().Before(b.down) {
		sink.Replace(State{})
		time.Sleep(time.Until(b.down))
	} else if since := time.Since(b.up); since >= 0 {
		b.mu.Lock()
		b.back = append(b.back, since)
		b.mu.Unlock()
		sink.Replace(State{})
		<-ctx.Done()
	}
	return errors.New("down")
}

func TestAFleetComesBackOverSeveralSeconds(t *testing.T) {
	const fleet = 1000
	for _, outage := range []time.Duration{0, time.Second, 2 * time.Second, 5 * time.Second, time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			b := &restarting{down: time.Now().Add(time.Minute), up: time.Now().Add(time.Minute + outage)}
			for range fleet {
				feed := NewFeed(b, slog.New(slog.DiscardHandler))
				feed.Subscribe([]Scope{{Keys: []string{"/a"}}})
				go feed.Run(t.Context(), true, time.Hour)
			}
			pass(time.Until(b.up) + 7500*time.Millisecond)
			perSecond := map[time.Duration]int{}
			for _, since := range b.back {
				perSecond[since.Truncate(time.Second)]++
			}
			for second, n := range perSecond {
				if n > fleet*2/5 {
					t.Errorf("after an outage of %s, %d came back in second %s", outage, n, second)
				}
			}
			if len(b.back) != fleet {
				t.Errorf("after an outage of %s, %d are back", outage, len(b.back))
			}
		})
	}
}
