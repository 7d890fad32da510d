package etcd

import (
	"context"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// A read always goes around the omitted folders, which is free. Watches that do so must be kept in
// step, at a request for each change. So one watch crosses the folders until a key in them is written.

// cut returns the outermost spans less the outermost holes.
func cut(spans, holes []span) (rest []span) {
	for _, s := range spans {
		for _, h := range holes {
			if h.start < s.end && s.start < h.end {
				if s.start < h.start {
					rest = append(rest, span{s.start, h.start})
				}
				s.start = h.end
			}
		}
		if s.start < s.end {
			rest = append(rest, s)
		}
	}
	return rest
}

// holesOf returns the outermost spans of the folders.
func holesOf(folders []string) []span {
	var holes []span
	for _, folder := range folders {
		holes = append(holes, below(folder))
	}
	return outermost(holes)
}

// separate replaces the covering watch by the lanes, with no new reading. The write that
// has called for it is usually applied, so that revision is too recent to have been compacted.
func (w *watch) separate(ctx context.Context, lanes []*lane) error {
	w.stream.close()
	counted := slices.Clone(lanes)
	for _, s := range w.unused {
		counted = append(counted, &lane{span: s, unused: true})
	}
	for batch := range slices.Chunk(counted, w.batch) {
		reads := make([]clientv3.Op, len(batch))
		for i, l := range batch {
			reads[i] = l.get(clientv3.WithRev(w.applied), clientv3.WithCountOnly())
		}
		reply, err := w.get(ctx, reads...)
		if err != nil {
			return errReread // which copes with compaction and new access rules, and reports the rest
		}
		for i, l := range batch {
			if l.seen, l.count = w.applied, reply.Responses[i].GetResponseRange().Count; l.unused && l.count > 0 {
				return errReread
			}
		}
	}
	return w.open(ctx, lanes, w.unused)
}
