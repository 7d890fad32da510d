package consul

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/hashicorp/consul/api"
)

// errDoubt ends a blocking query that may be asleep on a change.
var errDoubt = errors.New("the store has moved")

// outline is enough of a folder to tell that it has changed.
type outline struct {
	index uint64
	// top has the names directly under it.
	top []string
}

// differs ignores the index of a folder with no keys, which may be that of any write.
func (o outline) differs(last outline) bool {
	return !slices.Equal(o.top, last.top) || len(o.top) > 0 && o.index != last.index
}

func (s *session) outline(ctx context.Context, root string, q query) (o outline, _ error) {
	meta, err := s.call(ctx, q, func(options *api.QueryOptions) (meta *api.QueryMeta, err error) {
		o.top, meta, err = s.client.KV().Keys(root, "/", options)
		return meta, err
	})
	if err != nil {
		return outline{}, err
	}
	o.index = meta.LastIndex
	return o, nil
}

// probe returns when a blocking query on root, which had index and top, is to be replaced by a read.
// Such a query sleeps through a restore, the delete of a folder above it and the loss of a right.
// A list of the top names shows those, and is small whatever the folder holds.
func (s *session) probe(ctx context.Context, root string, index uint64, top []string) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(s.wait - rand.N(s.wait/4)):
		}
		now, err := s.outline(ctx, root, query{})
		switch {
		case ctx.Err() != nil:
			return nil
		case isDenied(err):
			return errDoubt
		case err != nil:
			return err
		}
		if now.index != index || !slices.Equal(now.top, top) {
			return errDoubt
		}
	}
}

// addTop adds what a probe of root would show of key, the next of a listing.
func addTop(top []string, root string, key []byte) []string {
	inside := min(len(root)-1, len(key))
	if at := bytes.IndexByte(key[inside:], '/'); at >= 0 {
		key = key[:inside+at+1]
	}
	if len(top) > 0 && top[len(top)-1] == string(key) {
		return top
	}
	return append(top, string(key))
}
