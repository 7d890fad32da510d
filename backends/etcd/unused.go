package etcd

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// Most stores spell all their keys with a leading slash, or none. One watch over both spellings
// would bring all the traffic between them, and two in step would cost a request for each change.
// So a spelling with no keys is watched apart, and only for its first key, which starts a new reading.

// side says whether s comes before the names with a leading slash, among them or after them.
func (s span) side() int { return cmp.Compare(s.start[0], '/') }

// usedSides returns the sides of the parts that a watch follows in full.
func (r *reading) usedSides() map[int]bool {
	parts, used, whole := r.parts, map[int]bool{}, r.adjoin()
	for _, p := range parts {
		if whole || len(p.pairs) > 0 {
			used[p.side()] = true
		}
	}
	if len(used) == 0 {
		slashed := slices.IndexFunc(parts, func(p *part) bool { return p.side() == 0 })
		used[parts[max(0, slashed)].side()] = true
	}
	return used
}

// adjoin reports whether only holes lie between the parts, as for the prefix "/".
func (r *reading) adjoin() bool {
	for i := 1; i < len(r.parts); i++ {
		if gap := (span{r.parts[i-1].end, r.parts[i].start}); gap.start != gap.end && !slices.Contains(r.holes, gap) {
			return false
		}
	}
	return true
}

// covers returns a span for each side of the outermost spans.
func covers(spans []span) (all []span) {
	for _, s := range spans {
		if last := len(all) - 1; last >= 0 && all[last].side() == s.side() {
			all[last].end = s.end
		} else {
			all = append(all, s)
		}
	}
	return all
}

// checkRespelled returns errReread if a deleted key has come back in the unused spelling. One
// transaction can do both, and the event that tells of the new key may be yet to come.
func (w *watch) checkRespelled(ctx context.Context) error {
	if len(w.unused) == 0 {
		return nil
	}
	reads := map[span]clientv3.Op{}
	for _, l := range w.lanes {
		for _, e := range l.events {
			if e.Type != mvccpb.Event_DELETE {
				continue
			}
			if s, ok := find(w.unused, otherSpelling(string(e.Kv.Key))); ok {
				reads[s] = s.get(clientv3.WithCountOnly())
			}
		}
	}
	for batch := range slices.Chunk(slices.Collect(maps.Values(reads)), w.batch) {
		reply, err := w.get(ctx, batch...)
		if err != nil {
			return err
		}
		for _, r := range reply.Responses {
			if r.GetResponseRange().Count > 0 {
				return errReread
			}
		}
	}
	return nil
}
