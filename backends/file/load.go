package file

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/confd/confd/internal/dirwatch"
)

// load returns the documents in order, all as they were at one moment at which
// nobody seemed to be writing.
func (b *backend) load(ctx context.Context, w *dirwatch.Watcher) ([]*document, error) {
	waiting, cancel := context.WithTimeout(ctx, b.patience)
	defer cancel()
	var doubted dirwatch.Listing
	var trusted time.Time
	for {
		listing, documents, err := b.snapshot(ctx, waiting, w)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if err != nil {
			return nil, err
		}
		if err := b.refuseEmpty(documents); err != nil {
			return nil, err
		}
		emptied, stamps := b.emptied(listing, documents)
		if emptied == "" {
			b.keep(listing, documents)
			return documents, nil
		}
		if trusted.IsZero() || !stamps.Equal(doubted) {
			doubted, trusted = stamps, time.Now().Add(b.distrust)
		}
		if !time.Now().Before(trusted) {
			b.log.Warn(fmt.Sprintf("The keys of %s are dropped, since it has been empty for %s", emptied, b.distrust))
			b.keep(listing, documents)
			return documents, nil
		}
		if w.Wait(waiting, time.After(time.Until(trusted))) != nil && ctx.Err() == nil {
			return nil, fmt.Errorf("%s has just been emptied; %w", emptied, dirwatch.ErrBusy)
		}
	}
}

// snapshot reads and parses the files. The end of waiting stops it from waiting
// for writers, but not from reading a slow pipe.
func (b *backend) snapshot(ctx, waiting context.Context, w *dirwatch.Watcher) (dirwatch.Listing, []*document, error) {
	// Parsing comes after the check for changes, or frequent saves of a large file would never pass it.
	var contents map[string][]byte
	listing, err := w.Read(ctx, waiting, func(l dirwatch.Listing) (err error) {
		contents, err = b.readAll(ctx, l)
		return err
	})
	if err != nil {
		return listing, nil, err
	}
	documents, err := b.parseAll(listing, contents)
	return listing, documents, err
}

// parseAll parses the files whose bytes differ from those of the last good read.
func (b *backend) parseAll(listing dirwatch.Listing, contents map[string][]byte) ([]*document, error) {
	known := b.known()
	documents := make([]*document, len(listing.Files))
	for i, f := range listing.Files {
		d, sum := known[f.Path], sha256.Sum256(contents[f.Real])
		if d == nil || d.sum != sum {
			var err error
			if d, err = parse(f.Path, contents[f.Real], b.verbatim); err != nil {
				return nil, err
			}
			d.sum = sum
		}
		documents[i] = d
	}
	return documents, nil
}

// emptied names a file that had keys and now has only comments, as after "generate > file"
// has begun, or a folder that has lost every file. Stamps lists all such files.
func (b *backend) emptied(listing dirwatch.Listing, documents []*document) (name string, stamps dirwatch.Listing) {
	known := b.known()
	for i, d := range documents {
		if old := known[d.path]; d.blank && old != nil && len(old.entries) > 0 {
			name, stamps.Files = d.path, append(stamps.Files, listing.Files[i])
		}
	}
	if len(documents) == 0 && len(known) > 0 {
		name = strings.Join(b.tree.Paths, " and ")
	}
	return name, stamps
}

// known returns the documents of the last good read. The map is never changed.
func (b *backend) known() map[string]*document {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.documents
}

func (b *backend) keep(listing dirwatch.Listing, documents []*document) {
	known := make(map[string]*document, len(documents))
	for _, d := range documents {
		known[d.path] = d
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.listing, b.documents = listing, known
}
