// Package backends is the contract between confd and a key-value store, and the
// feed that keeps a copy of a store in memory. A backend speaks one protocol.
// Within one call it may try other nodes, repeat a request or poll what it cannot
// watch. Calling again, after a failure and at each interval, belongs to the [Feed].
package backends

import (
	"context"
	"time"

	"github.com/confd/confd/memkv"
)

// Backend reads a store. Its constructor checks settings but does not need the
// store to be up. It logs only through the logger that it was given, and no log
// line or error holds a value.
//
// Prefixes are clean, absolute, sorted and distinct paths such as "/" or "/app".
// They may overlap; the backend reads what overlaps once. Calls may run side by side.
type Backend interface {
	// Read returns everything that the prefixes fetch, or an error: never a part,
	// and never an empty state in place of a failure. It sets its own deadlines,
	// so that a dead store fails within 10 seconds, or 15 if it is a plugin. An error
	// names the store's address, the cause and, where there is one, the flag to change.
	// One that is about credentials or access is marked with [ErrRefused].
	Read(ctx context.Context, prefixes []string) (State, error)
	// Close releases connections. No other call is running, and none follows.
	Close() error
}

// State is a store's content at one moment.
type State struct {
	// Pairs are in any order, though sorted is fastest. Extra ones are ignored.
	Pairs []memkv.Pair
	// Failed holds the prefixes that could not be read while the store itself
	// answered, as when access is denied. Only the resources that need them stall.
	Failed map[string]error
	// ValidFor, if positive, has the store read again within this time, whatever the
	// interval: a lease or a token is then due for renewal.
	ValidFor time.Duration
	// History is zero for a store that cannot tell whether it has been wiped or restored.
	History History
	// Secret, unless nil, reports whether the pair of that name is a secret. It may be
	// called from any goroutine, until the next state.
	Secret func(name string) bool
	// Blank names the pairs that are empty in the way that a failed write leaves them. It is nil,
	// rather than empty, for a store in which that cannot happen. [Sink.Apply] does not change it.
	Blank []string
}

// Watcher is a backend whose store reports changes.
type Watcher interface {
	// Watch gives sink the whole state, then every change. It returns when ctx
	// ends, and with an error as soon as it may have missed a change. The feed
	// then calls it again. It calls sink from one goroutine at a time, and never
	// after it has returned.
	Watch(ctx context.Context, prefixes []string, sink Sink) error
}

// Slow is a backend whose store may take long to make a value, for which Read waits.
type Slow interface {
	// ReadReady is Read, but does not wait: such a prefix is in Failed, and ValidFor says when to ask again.
	ReadReady(ctx context.Context, prefixes []string) (State, error)
}

// Sink receives what a watch sees. Its methods do not block.
type Sink interface {
	// Replace sets the whole state. The sink works out what differs.
	Replace(State)
	// Apply makes changes that readers will see together or not at all.
	Apply([]memkv.Change)
	// Fail reports an outage that the watch itself will see the end of, such as
	// a malformed file. The last state stands until the next Replace.
	Fail(error)
}

// Layout is a backend that departs from the default layout, in which a pair's
// name is its key and the prefix "/app" fetches "/app" and all under "/app/".
type Layout interface {
	// Spans returns the names that prefix fetches.
	Spans(prefix string) []memkv.Span
	// Key returns the key for one of the store's names.
	Key(name string) string
}

// Local is a backend that reads files, which confd itself may write.
type Local interface {
	// Reads reports whether the file at path is, or would be, one of its inputs.
	Reads(path string) bool
}
