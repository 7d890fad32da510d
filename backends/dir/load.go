package dir

import (
	"context"
	"fmt"
	"slices"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/dirwatch"
	"github.com/confd/confd/internal/keypath"
	"github.com/confd/confd/memkv"
)

// place is a key in one of the folders.
type place struct {
	root int
	key  string
}

// load returns the values as they were at one moment at which nobody seemed to be writing.
func (b *backend) load(ctx context.Context, w *dirwatch.Watcher, prefixes []string) (backends.State, error) {
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var items []item
	var state backends.State
	listing, err := w.Read(ctx, waiting, func(l dirwatch.Listing) (err error) {
		items, state.Failed, err = readAll(l, prefixes)
		return err
	})
	if ctx.Err() != nil {
		return backends.State{}, ctx.Err()
	}
	if err != nil {
		return backends.State{}, err
	}
	fail := func(key string, err error) {
		for _, prefix := range prefixes {
			if state.Failed[prefix] == nil && overlap(key, prefix) {
				state.Failed[prefix] = err
			}
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.listing = listing
	// Keys that went while a folder became bare were lost, not deleted. This lets a later run see that.
	state.History, state.Blank = backends.History{ID: fmt.Sprint("bare", listing.Bare)}, []string{}
	for _, fault := range listing.Faults {
		fail(fault.Name, explain(fault.File, fault.Err))
	}
	for _, it := range items {
		value, err := b.accept(it)
		if err != nil {
			fail(it.Name, err)
			continue
		}
		state.Pairs = append(state.Pairs, memkv.Pair{Key: it.Name, Value: value})
		if len(it.content) == 0 && !it.Generation {
			state.Blank = append(state.Blank, it.Name)
		}
	}
	// These come last, since allow_empty excuses them but no other fault of the same prefix.
	for _, lost := range b.forgetRemoved(listing, prefixes) {
		fail(lost.key, backends.Mark(backends.ErrUnknownGroup, fmt.Errorf(
			"%s has lost all of its files, as when a volume is unmounted; restore them, or set allow_empty in the resource", b.paths[lost.root])))
	}
	for _, root := range listing.Bare {
		b.warn("The directory %s is empty, so it has no keys", b.paths[root])
	}
	for _, path := range listing.Skipped {
		b.warn("%s is skipped, because it is an editor's backup, a symlink loop or not a regular file; rename or replace it if it should be a key", path)
	}
	return state, nil
}

// accept returns the value of a file, unless that seems to have been lost.
func (b *backend) accept(it item) (string, error) {
	at := place{it.Root, it.Name}
	switch {
	case it.err != nil:
		return "", explain(it.File, it.err)
	case len(it.content) > 0, it.Generation:
	case b.filled[at]:
		return "", fmt.Errorf("%s has lost its content, as after a failed write; restore it, or write a single newline for an empty value", it.Path)
	default:
		b.warn("%s has 0 bytes; if an empty value is meant, write a newline to the file", it.Path)
	}
	b.filled[at] = len(it.content) > 0
	value, doubtful := valueOf(it.content)
	if doubtful {
		b.warn("%s is not UTF-8 text, so its value keeps the trailing newline; if it is text, save it as UTF-8", it.Path)
	}
	return value, nil
}

// forgetRemoved drops what is known of files that are gone. It keeps, and returns, those whose whole folder is bare.
func (b *backend) forgetRemoved(l dirwatch.Listing, prefixes []string) (lost []place) {
	present := make(map[place]bool, len(l.Files))
	for _, f := range l.Files {
		present[place{f.Root, f.Name}] = true
	}
	for at := range b.filled {
		switch {
		case present[at], !wanted(at.key, prefixes):
		case slices.Contains(l.Bare, at.root):
			lost = append(lost, at)
		case !slices.ContainsFunc(l.Faults, func(f dirwatch.Fault) bool { return f.Root == at.root && keypath.Within(at.key, f.Name) }):
			delete(b.filled, at)
		}
	}
	slices.SortFunc(lost, func(x, y place) int { return x.root - y.root })
	return lost
}
