package consul

import (
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/hashicorp/consul/api"

	"github.com/confd/confd/memkv"
)

// outline is enough of a span to tell that it has changed. It is small whatever the folders in it hold.
type outline struct {
	// index is that of its last write. For a span that never had keys, it is that of any write.
	index uint64
	// top has its names, each cut after the next slash.
	top []string
	// filtered says that the server owned up to hiding keys, as 1.11 and later do.
	filtered bool
}

// differs ignores the index of a span with no keys.
func (o outline) differs(last outline) bool {
	return !slices.Equal(o.top, last.top) || len(o.top) > 0 && o.index != last.index
}

func (s *session) outline(ctx context.Context, span memkv.Span, q query) (o outline, _ error) {
	meta, err := s.call(ctx, q, func(options *api.QueryOptions) (meta *api.QueryMeta, err error) {
		if !span.Exact {
			o.top, meta, err = s.client.KV().Keys(span.Text, "/", options)
			return meta, err
		}
		pair, meta, err := s.client.KV().Get(span.Text, options)
		if pair != nil {
			o.top = []string{pair.Key}
		}
		return meta, err
	})
	if err != nil {
		return outline{}, err
	}
	for i, name := range o.top {
		o.top[i] = "/" + name
	}
	o.index, o.filtered = meta.LastIndex, meta.ResultsFilteredByACLs
	return o, nil
}

// topOf returns the names that an outline of span would show of keys, and the size of their listing.
func topOf(keys memkv.Snapshot, span memkv.Span) (top []string, size int) {
	for name, value := range within(keys, span) {
		size += len(name) + len(value) + pairSize
		if at := strings.IndexByte(name[len(span.Text):], '/'); at >= 0 {
			name = name[:len(span.Text)+at+1]
		}
		if len(top) == 0 || top[len(top)-1] != name {
			top = append(top, name)
		}
	}
	return top, size
}

// within yields the keys of span.
func within(keys memkv.Snapshot, span memkv.Span) iter.Seq2[string, string] {
	if !span.Exact {
		return keys.Prefixed(span.Text)
	}
	return func(yield func(name, value string) bool) {
		if value, ok := keys.Get(span.Text); ok {
			yield(span.Text, value)
		}
	}
}

func hasKeys(keys memkv.Snapshot, prefix string) bool {
	for range keys.Prefixed(prefix) {
		return true
	}
	return false
}
