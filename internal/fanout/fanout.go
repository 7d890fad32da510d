// Package fanout makes many requests side by side.
package fanout

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// Map returns what do gives for each item, in order, with at most limit calls in flight.
// The first error cancels the other calls, and is returned once they have ended.
func Map[T, R any](ctx context.Context, limit int, items []T, do func(context.Context, T) (R, error)) ([]R, error) {
	results := make([]R, len(items))
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(limit)
	for i, item := range items {
		calls.Go(func() (err error) {
			results[i], err = do(ctx, item)
			return err
		})
	}
	return results, calls.Wait()
}
