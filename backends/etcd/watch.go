package etcd

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/memkv"
)

// errReread calls for a new reading: a key that is permitted alone came or went, or an unused spelling has a key.
var errReread = errors.New("the set of watched keys is out of date")

// fewLanes is how many watches cost a server too little to be worth one that covers them. A prefix has two.
const fewLanes = 32

// watch follows the store from the end of a reading.
type watch struct {
	*reading
	sink  backends.Sink
	spans []span // of the reading's parts
	// unused are those of the spans that are watched only for their first key.
	unused []span
	// covered says that one lane may stand for the others.
	covered bool
	// spare is how many more bytes of other keys that lane may bring: at first, a tenth of what was read.
	spare int
	// progress says that the server's progress notices can be trusted, and unanswered counts the requests for one.
	progress   bool
	unanswered int

	stream *stream
	lanes  []*lane
	opened []*lane // the lanes, then those of unused spans
	byID   map[int64]*lane
	// applied is the revision that the sink shows, and newest the highest that an event has had.
	applied, newest int64
}

// follow gives sink the state that r reads, then every change, until it fails.
func follow(ctx context.Context, r *reading, sink backends.Sink) error {
	for {
		state, err := r.finish(ctx)
		if err != nil {
			return err
		}
		sink.Replace(state)
		if len(r.parts) == 0 {
			// All is denied. The feed decides when to try again.
			<-ctx.Done()
			return ctx.Err()
		}
		if err := newWatch(r, sink).run(ctx); !errors.Is(err, errReread) {
			return err
		}
		r.restarts = 0
		r.plan()
	}
}

func newWatch(r *reading, sink backends.Sink) *watch {
	w := &watch{reading: r, sink: sink, applied: r.revision, newest: r.revision}
	used := r.usedSides()
	w.covered = !r.apart && (len(used) == 1 || r.adjoin())
	for _, p := range r.parts {
		if w.spans = append(w.spans, p.span); !used[p.side()] {
			w.unused = append(w.unused, p.span)
			continue
		}
		w.lanes = append(w.lanes, &lane{span: p.span, seen: r.revision, count: int64(len(p.pairs))})
		for _, pair := range p.pairs {
			w.spare += len(pair.Key) + len(pair.Value)
		}
		p.pairs = nil // The sink has them now.
	}
	w.spare /= 10
	return w
}

func (w *watch) run(ctx context.Context) error {
	// One watch over everything gets each transaction in one piece, but also the keys between the prefixes.
	w.progress = w.ordersProgress(ctx)
	if n := len(w.lanes); w.progress && n > 2 && n <= fewLanes && !w.adjoin() {
		w.covered = false
	}
	separate, lanes := w.lanes, w.lanes
	if w.covered {
		lanes = []*lane{{span: span{separate[0].start, separate[len(separate)-1].end}, seen: w.applied}}
	}
	unused := w.unused
	if w.covered {
		unused = covers(unused)
	}
	err := w.open(ctx, lanes, unused)
	if errors.Is(err, rpctypes.ErrPermissionDenied) {
		w.stream.close()
		w.covered, err = false, w.open(ctx, separate, w.unused)
	}
	defer func() { w.stream.close() }()

	probe := time.NewTimer(w.probeGap())
	defer probe.Stop()
	for err == nil {
		if err = w.flush(ctx); err != nil {
			break
		}
		if w.covered && w.apart {
			w.covered, err = false, w.separate(ctx, separate)
			continue
		}
		select {
		case reply, ok := <-w.stream.replies:
			err = w.record(reply, ok)
		case <-probe.C:
			err = w.check(ctx)
			probe.Reset(w.probeGap())
		}
	}
	return err
}

// open starts the watches at the revision that was read, not the next: if that
// next one is a delete and is compacted, etcd 3.4 drops it without a word.
func (w *watch) open(ctx context.Context, lanes []*lane, unused []span) error {
	w.opened = slices.Clone(lanes)
	for _, s := range unused {
		w.opened = append(w.opened, &lane{span: s, seen: w.applied, unused: true})
	}
	spans := make([]span, len(w.opened))
	for i, l := range w.opened {
		spans[i] = l.span
	}
	w.lanes, w.byID, w.stream = lanes, map[int64]*lane{}, w.openStream(ctx, spans, w.applied)
	return w.await(ctx, func() bool { return len(w.byID) == len(w.opened) })
}

// await takes in replies that the server owes, until enough have come.
func (w *watch) await(ctx context.Context, enough func() bool) (err error) {
	ctx, done := w.wire.Guard(ctx)
	for err == nil && !enough() {
		select {
		case reply, ok := <-w.stream.replies:
			err = w.record(reply, ok)
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return done(err)
}

// record files one receipt from the stream's channel.
func (w *watch) record(reply *pb.WatchResponse, ok bool) error {
	if !ok {
		return w.stream.err
	}
	// IDs count from 0 in the order of the requests. etcd's gRPC proxy confirms them in any order.
	if id := reply.WatchId; reply.Created && id >= 0 && id < int64(len(w.opened)) {
		w.byID[id] = w.opened[id]
	}
	if reply.WatchId == clientv3.InvalidWatchID && !reply.Created && w.progress {
		w.noteProgress(reply.Header.GetRevision())
	}
	l := w.byID[reply.WatchId]
	if l == nil {
		return nil
	}
	for _, e := range reply.Events {
		if key := string(e.Kv.Key); w.covered && e.Kv.ModRevision > w.applied && !holds(w.spans, key) {
			w.spare -= len(key) + len(e.Kv.Value)
			w.apart = w.apart || w.spare < 0
		}
		switch revision, omitted := e.Kv.ModRevision, holds(w.holes, string(e.Kv.Key)); {
		case l.unused:
			if revision > l.seen && (omitted || holds(w.unused, string(e.Kv.Key))) {
				w.apart = w.apart || omitted
				return errReread
			}
		case revision > w.applied:
			w.apart = w.apart || omitted
			l.events, l.seen, w.newest = append(l.events, e), revision, max(w.newest, revision)
		}
	}
	return nil
}

// flush gives the sink all that has arrived, in whole revisions.
func (w *watch) flush(ctx context.Context) error {
	for range len(w.stream.replies) {
		if err := w.record(<-w.stream.replies, true); err != nil {
			return err
		}
	}
	for w.applied < w.newest {
		revision := w.newest
		if err := w.barrier(ctx, revision); err != nil {
			return err
		}
		if err := w.checkRespelled(ctx); err != nil {
			return err
		}
		if err := w.apply(revision); err != nil {
			return err
		}
	}
	return nil
}

func (w *watch) apply(revision int64) error {
	var changes []memkv.Change
	for _, l := range w.lanes {
		for _, e := range l.take(revision) {
			key := string(e.Kv.Key)
			if w.access.lone[key] && growth(e) != 0 {
				return errReread
			}
			if holds(w.spans, key) {
				changes = append(changes, memkv.Change{Key: key, Value: string(e.Kv.Value), Deleted: e.Type == mvccpb.Event_DELETE})
			}
		}
	}
	w.applied = revision
	if len(changes) > 0 {
		backends.ApplyAt(w.sink, uint64(revision), changes)
	}
	return nil
}

// check finds what a quiet watch hides: a dead connection, a member cut off
// from its cluster, or a store restored behind a proxy.
func (w *watch) check(ctx context.Context) error {
	reply, err := w.get(ctx, exactly(w.spans[0].start).get(clientv3.WithCountOnly()))
	if err != nil {
		return err
	}
	if reply.Header.ClusterId != w.cluster || reply.Header.Revision < max(w.revision, w.newest) {
		return errRewound
	}
	if reply.Header.Revision > w.revision {
		w.revision = reply.Header.Revision
		backends.ApplyAt(w.sink, uint64(w.revision), nil)
	}
	return nil
}

func (w *watch) probeGap() time.Duration { return w.probe*3/4 + rand.N(w.probe/2) }
