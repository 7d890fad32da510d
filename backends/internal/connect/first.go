package connect

import (
	"context"
	"slices"
	"strings"
	"time"
)

// First tries the nodes, of which there is at least one, in order, and returns the
// first success. The next is begun when one fails or is slow, and all within a
// second. Later successes go to discard. The error lists every node's, sorted,
// so that it reads the same whichever came first.
func First[N, T any](ctx context.Context, nodes []N, try func(context.Context, N) (T, error), discard func(T)) (T, error) {
	type outcome struct {
		node  int
		value T
		err   error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	outcomes, errs := make(chan outcome), make([]error, len(nodes))
	var winner *outcome
	for begun, ended := 0, 0; ended < begun || winner == nil && begun < len(nodes); {
		var slow <-chan time.Time
		if winner == nil && begun < len(nodes) {
			go func(i int) {
				value, err := try(ctx, nodes[i])
				outcomes <- outcome{i, value, err}
			}(begun)
			begun++
			slow = time.After(time.Second / time.Duration(len(nodes)))
		}
		select {
		case <-slow:
		case o := <-outcomes:
			ended++
			switch {
			case o.err != nil:
				errs[o.node] = o.err
			case winner == nil:
				winner = &o
				cancel()
			default:
				discard(o.value)
			}
		}
	}
	if winner != nil {
		return winner.value, nil
	}
	slices.SortFunc(errs, func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
	var none T
	return none, Join(errs...)
}
