package members

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v7"
)

type passing struct{ error }

// Passing marks err as one that [Retry] waits out, such as throttling.
func Passing(err error) error { return passing{err} }

// Retry repeats try while its error is [Passing] and ctx lasts. The error that it returns is
// no longer passing and, when time runs out, is the one that it was waiting out.
func Retry[T any](ctx context.Context, try func() (T, error)) (T, error) {
	pause := backoff.NewExponentialBackOff()
	pause.InitialInterval, pause.MaxInterval = 200*time.Millisecond, 2*time.Second
	var waited error
	for {
		result, err := try()
		p, again := errors.AsType[passing](err)
		if !again {
			if err != nil && waited != nil && ctx.Err() != nil {
				err = waited
			}
			return result, err
		}
		waited = p.error
		select {
		case <-ctx.Done():
			return result, waited
		case <-time.After(pause.NextBackOff()):
		}
	}
}
