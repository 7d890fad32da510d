package etcd

import (
	"testing"

	"go.etcd.io/etcd/api/v3/mvccpb"
)

// A real server seldom lags on demand, so here a lane's events arrive one by one.
func TestBarrierWaitsForEveryEvent(t *testing.T) {
	put := func(revision, version int64) *mvccpb.Event {
		return &mvccpb.Event{Kv: &mvccpb.KeyValue{ModRevision: revision, Version: version}}
	}
	remove := func(revision int64) *mvccpb.Event {
		return &mvccpb.Event{Type: mvccpb.Event_DELETE, Kv: &mvccpb.KeyValue{ModRevision: revision}}
	}
	const keys, barrier = 5, 20
	for name, c := range map[string]struct {
		events []*mvccpb.Event
		mark   mark
	}{
		"nothing":            {nil, mark{count: keys}},
		"an update":          {[]*mvccpb.Event{put(11, 2)}, mark{lastPut: 11, count: keys}},
		"deletes":            {[]*mvccpb.Event{remove(11), remove(12)}, mark{count: keys - 2}},
		"one key for one":    {[]*mvccpb.Event{remove(11), put(12, 1)}, mark{lastPut: 12, count: keys}},
		"a delete after all": {[]*mvccpb.Event{put(11, 1), put(12, 2), remove(13)}, mark{lastPut: 12, count: keys}},
	} {
		l := &lane{seen: 10, count: keys}
		c.mark.lane = l
		for i, e := range c.events {
			if c.mark.reached(barrier) {
				t.Errorf("%s: passed after %d events", name, i)
			}
			l.events, l.seen = append(l.events, e), e.Kv.ModRevision
		}
		if !c.mark.reached(barrier) {
			t.Errorf("%s: did not pass", name)
		}
	}
}
