package etcd

import (
	"context"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// lane is one watch. etcd orders the events within a lane and keeps those of a
// revision together, but promises nothing between lanes.
type lane struct {
	span
	events []*mvccpb.Event // not yet applied
	seen   int64           // every event up to this revision has arrived
	count  int64           // keys in the span before events; means nothing in a covering lane
	unused bool            // it is watched only for its first key
}

// mark sums up a lane's span at a barrier's revision.
type mark struct {
	lane    *lane
	lastPut int64 // 0 if no key is newer than what the lane has seen
	count   int64
}

func (w *watch) lagging(revision int64) []*lane {
	return slices.DeleteFunc(slices.Clone(w.lanes), func(l *lane) bool { return l.seen >= revision })
}

// barrier waits until every lane has all its events up to revision. Where no progress notice can tell,
// it asks how each lagging span stood at that revision, and waits for the events to account for it.
func (w *watch) barrier(ctx context.Context, revision int64) error {
	if err := w.askProgress(ctx, revision); err != nil {
		return err
	}
	lagging := w.lagging(revision)
	if len(lagging) == 0 {
		return nil
	}
	var marks []mark
	for lanes := range slices.Chunk(lagging, w.batch) {
		var reads []clientv3.Op
		for _, l := range lanes {
			// Filters and limits leave the reply's count alone.
			reads = append(reads, l.get(clientv3.WithRev(revision), clientv3.WithMinModRev(l.seen+1), clientv3.WithKeysOnly(),
				clientv3.WithSort(clientv3.SortByModRevision, clientv3.SortDescend), clientv3.WithLimit(1)))
		}
		reply, err := w.get(ctx, reads...)
		if err != nil {
			return err
		}
		for i, l := range lanes {
			page := reply.Responses[i].GetResponseRange()
			m := mark{lane: l, count: page.Count}
			if len(page.Kvs) > 0 {
				m.lastPut = page.Kvs[0].ModRevision
			}
			marks = append(marks, m)
		}
	}
	return w.await(ctx, func() bool {
		marks = slices.DeleteFunc(marks, func(m mark) bool { return m.reached(revision) })
		return len(marks) == 0
	})
}

// reached reports whether the lane's events add up to the span at revision. Once
// the last put has arrived only deletes can be missing, and the count shows those.
func (m mark) reached(revision int64) bool {
	l := m.lane
	if l.seen >= revision {
		return true
	}
	count := l.count
	for _, e := range l.events {
		count += growth(e)
	}
	return l.seen >= m.lastPut && count == m.count
}

// take removes and returns the events up to revision.
func (l *lane) take(revision int64) []*mvccpb.Event {
	n := 0
	for ; n < len(l.events) && l.events[n].Kv.ModRevision <= revision; n++ {
		l.count += growth(l.events[n])
	}
	taken := l.events[:n]
	l.events = append([]*mvccpb.Event(nil), l.events[n:]...)
	return taken
}

// growth is how many keys e adds to the store.
func growth(e *mvccpb.Event) int64 {
	switch {
	case e.Type == mvccpb.Event_DELETE:
		return -1
	case e.Kv.Version == 1:
		return 1
	default:
		return 0
	}
}
