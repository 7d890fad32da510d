package etcd

import (
	"cmp"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/confd/confd/internal/keypath"
)

// span is the keys from start up to, but without, end.
type span struct{ start, end string }

// exactly is the span of one key.
func exactly(key string) span { return span{key, key + "\x00"} }

// below is the span of the keys in the folder prefix.
func below(prefix string) span {
	folder := keypath.Folder(prefix)
	return span{folder, clientv3.GetPrefixRangeEnd(folder)}
}

// spansOf returns what the prefixes fetch. Two such spans are either apart or one holds the other.
func spansOf(prefixes []string) []span {
	var spans []span
	for _, prefix := range prefixes {
		spans = append(append(spans, exactly(prefix), below(prefix)), bareSpans(prefix)...)
	}
	return spans
}

// bareSpans returns what prefix fetches among the names with no leading slash.
func bareSpans(prefix string) []span {
	if prefix == "/" {
		return []span{{"\x00", "/"}, {"0", "\xff"}} // No text begins with that byte.
	}
	return []span{exactly(prefix[1:]), below(prefix[1:])}
}

// outermost returns, in order, the spans that no other holds.
func outermost(spans []span) []span {
	sorted := slices.SortedFunc(slices.Values(spans), func(a, b span) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(b.end, a.end))
	})
	var outer []span
	for _, s := range sorted {
		if len(outer) == 0 || s.end > outer[len(outer)-1].end {
			outer = append(outer, s)
		}
	}
	return outer
}

// find returns the one of the outermost spans that holds key.
func find(spans []span, key string) (span, bool) {
	i, found := slices.BinarySearchFunc(spans, key, func(s span, key string) int { return cmp.Compare(s.start, key) })
	if !found {
		i--
	}
	if i < 0 || key >= spans[i].end {
		return span{}, false
	}
	return spans[i], true
}

func holds(spans []span, key string) bool {
	_, ok := find(spans, key)
	return ok
}

// rangeEnd is end as etcd's requests have it: empty for one key.
func (s span) rangeEnd() string {
	if s == exactly(s.start) {
		return ""
	}
	return s.end
}

func (s span) get(options ...clientv3.OpOption) clientv3.Op {
	return clientv3.OpGet(s.start, append(options, clientv3.WithRange(s.rangeEnd()))...)
}
