package consul

import (
	"context"
	"slices"
	"strings"

	"github.com/confd/confd/internal/fanout"
	"github.com/confd/confd/memkv"
)

// Consul never says which keys have changed, but it gives the index of the last write under any
// text. So a change is found by asking for the outlines of ever longer texts.

// Costs are in bytes of a listing before compression, which shrinks that far more than it does a request.
const (
	pairSize    = 100 // the JSON around each pair
	nameSize    = 60  // a name in an outline
	requestSize = 4 << 10
)

// stale returns spans within span, whose outline is now, that hold each write to t's keys after since.
// They hold no keys that t does without, where Consul allows that.
func (s *session) stale(ctx context.Context, t *tree, token string, span memkv.Span, now outline, since uint64) ([]memkv.Span, error) {
	known, size := topOf(t.keys, span)
	// The delete of a folder above span, or a change of rights, does not raise its index.
	if (len(known) == 0) == (len(now.top) == 0) && (len(known) == 0 || now.index <= since) {
		return nil, nil
	}
	names := slices.DeleteFunc(append(known, now.top...), func(name string) bool { return !t.needs(name) })
	if len(names) == 0 {
		return nil, nil
	}
	slices.Sort(names)
	whole, parts, owned := []memkv.Span{span}, partsOf(span, slices.Compact(names)), t.owns(now)
	if span.Exact || owned && t.outlinesSize(parts) > size/4 ||
		slices.ContainsFunc(parts, func(part memkv.Span) bool { return !addressable(part.Text) }) {
		return whole, nil
	}
	outlines, err := s.outlines(ctx, t, token, parts)
	if isDenied(err) || isBadName(err) {
		return whole, nil
	}
	if err != nil {
		return nil, err
	}
	var found []memkv.Span
	for i, part := range parts {
		spans, err := s.stale(ctx, t, token, part, outlines[i], since)
		if err != nil {
			return nil, err
		}
		if found = append(found, spans...); owned && len(found) > 2*parallel {
			return whole, nil
		}
	}
	return found, nil
}

// partsOf returns narrower spans that hold the sorted names of an outline of span.
func partsOf(span memkv.Span, names []string) (parts []memkv.Span) {
	stem, groups := divide(names)
	if names[0] == stem {
		// A name that ends in a slash stands for a folder, but for the folder's marker in the folder's own outline.
		parts = append(parts, memkv.Span{Text: stem, Exact: stem == span.Text || !strings.HasSuffix(stem, "/")})
	}
	for _, group := range groups {
		start, _ := divide(group)
		parts = append(parts, memkv.Span{Text: start})
	}
	return parts
}

func (t *tree) outlinesSize(spans []memkv.Span) (size int) {
	for _, span := range spans {
		top, _ := topOf(t.keys, span)
		size += requestSize + nameSize*len(top)
	}
	return size
}

func (s *session) outlines(ctx context.Context, t *tree, token string, spans []memkv.Span) ([]outline, error) {
	t.cost.Add(int64(requestSize * len(spans)))
	return fanout.Map(ctx, parallel, spans, func(ctx context.Context, span memkv.Span) (outline, error) {
		return s.outline(ctx, span, query{token: token})
	})
}
