package consul

import (
	"context"
	"time"
)

// repeat calls read until it fails, each time with the index to block on, or else at the
// pace of polling. Calls begin at least gap apart. If read returns 0, the next does not block.
func (s *session) repeat(ctx context.Context, index uint64, block bool, gap func() time.Duration, read func(index uint64) (uint64, error)) error {
	for asked := time.Now(); ; {
		pause := gap()
		if !block {
			index, pause = 0, max(pause, s.pollEvery)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause - time.Since(asked)):
		}
		asked = time.Now()
		got, err := read(index)
		if err != nil {
			return err
		}
		index = s.nextIndex(index, got, asked)
	}
}

// nextIndex returns the index to block on, or 0 to read at once. A lower index,
// or an early reply with the same one, is the mark of a restore.
func (s *session) nextIndex(sent, got uint64, asked time.Time) uint64 {
	if got < sent || got == sent && time.Since(asked) < s.wait {
		return 0
	}
	return got
}
