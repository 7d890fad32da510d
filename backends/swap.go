package backends

import (
	"context"
	"errors"
)

const (
	// MaxItem is the longest value that a [Swapper] must take.
	MaxItem = 256 << 10
	// RolloutPath is where rollouts keep their records, unless they name another folder.
	RolloutPath = "/confd/rollouts"
)

// ErrConflict says that a swap was not made, since the key had another version.
var ErrConflict = errors.New("the key was changed by another client")

type freshKey struct{}

// Fresh returns a context with which a [Swapper]'s Read, like its Get, sees every write that has returned. So no replica may answer it.
func Fresh(ctx context.Context) context.Context { return context.WithValue(ctx, freshKey{}, true) }

// IsFresh reports whether ctx comes from [Fresh].
func IsFresh(ctx context.Context) bool { return ctx.Value(freshKey{}) != nil }

// Item is a key with its value.
type Item struct {
	Key   string
	Value []byte
	// Version is empty for a key that does not exist. It differs between different values
	// of a key; a store may give an earlier version again with that same value.
	Version string
}

// Swapper is a backend that can keep the record of a rollout. Nothing else writes to a store.
//
// Keys are clean, absolute paths, and the key that a swap writes is the one that Read and
// Watch then show. Every call sees all swaps that have returned before it began, and fails as Read does.
type Swapper interface {
	// Get returns one key. An error is never reported as absence.
	Get(ctx context.Context, key string) (Item, error)
	// List returns every key below a folder, sorted. Without values, they have only Key.
	// Each item is as it was at some moment of the call.
	List(ctx context.Context, folder string, values bool) ([]Item, error)
	// Swap gives a key that value, or deletes it for nil, if it has that version. It returns the
	// new version. After any error but ErrConflict, the swap may have been made, or may yet be.
	Swap(ctx context.Context, key, version string, value []byte) (string, error)
}
