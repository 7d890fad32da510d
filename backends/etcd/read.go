package etcd

import (
	"context"
	"errors"
	"slices"
	"strconv"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/memkv"
)

const (
	parallelReads = 4
	txnLimit      = 128 // etcd's default --max-txn-ops

	// etcd counts the whole rest of a range for each page, so small pages make a
	// read quadratic. After the first, pages are sized to about pageBytes.
	firstPage   = 1000
	largestPage = 25_000
	pageBytes   = 4 << 20

	// restarts bounds how often compaction or new access rules may send a reading back to its start.
	restarts = 4
)

// reading is one read of the prefixes, all at one revision.
type reading struct {
	*session
	prefixes []string
	// holes are the omitted folders, and apart says that a watch has had a write to one, or too many to other keys.
	holes  []span
	apart  bool
	access access
	// refused says that access must be surveyed before the next request.
	refused  bool
	batch    int // reads in a transaction
	restarts int

	cluster  uint64
	revision int64 // 0 until the first reply
	parts    []*part
	todo     []*part
}

// part is one of the outermost permitted spans.
type part struct {
	span
	pairs []memkv.Pair
	rest  span
	limit int64
}

func newReading(s *session, prefixes, folders []string) *reading {
	r := &reading{session: s, prefixes: prefixes, holes: holesOf(folders), batch: txnLimit}
	r.plan()
	return r
}

// plan drops what has been read.
func (r *reading) plan() {
	r.revision, r.parts = 0, nil
	for _, s := range cut(outermost(r.access.permitted(spansOf(r.prefixes))), r.holes) {
		r.parts = append(r.parts, &part{span: s, rest: s, limit: firstPage})
	}
	r.todo = slices.Clone(r.parts)
}

// finish reads all that is left.
func (r *reading) finish(ctx context.Context) (backends.State, error) {
	for len(r.todo) > 0 || r.revision == 0 {
		if r.refused {
			var err error
			if r.access, err = r.survey(ctx, r.prefixes); err != nil {
				return backends.State{}, err
			}
			r.refused = false
			r.plan()
		} else if err := r.step(ctx); err != nil {
			return backends.State{}, err
		}
	}
	pages := make([][]memkv.Pair, len(r.parts))
	for i, p := range r.parts {
		pages[i] = p.pairs
	}
	pairs := slices.Concat(pages...)
	return backends.State{
		Pairs: pairs, Failed: r.access.failures(r.session, r.prefixes, pairs),
		History: backends.History{ID: strconv.FormatUint(r.cluster, 16), Revision: uint64(r.revision), Exact: true},
	}, nil
}

// step makes one request or, once the revision is known, a few side by side.
func (r *reading) step(ctx context.Context) error {
	batches := [][]*part{r.nextBatch(r.todo)}
	if r.revision == 0 && len(r.todo) > r.batch {
		batches[0] = r.todo[:1] // the others wait for its revision
	}
	taken := len(batches[0])
	for r.revision != 0 && len(batches) < parallelReads && taken < len(r.todo) {
		batch := r.nextBatch(r.todo[taken:])
		batches, taken = append(batches, batch), taken+len(batch)
	}
	replies := make([]*clientv3.TxnResponse, len(batches))
	var requests errgroup.Group
	for i, batch := range batches {
		reads := make([]clientv3.Op, len(batch))
		for j, p := range batch {
			reads[j] = p.rest.get(clientv3.WithRev(r.revision), clientv3.WithLimit(p.limit))
		}
		requests.Go(func() (err error) {
			replies[i], err = r.get(ctx, reads...)
			return err
		})
	}
	if err := requests.Wait(); err != nil {
		return r.adapt(err)
	}
	// Later headers give the store's present revision, not the one that was read.
	if r.revision == 0 {
		r.cluster, r.revision = replies[0].Header.GetClusterId(), max(1, replies[0].Header.GetRevision())
	}
	r.todo = r.todo[taken:]
	for i, batch := range batches {
		for j, p := range batch {
			if more := p.add(replies[i].Responses[j].GetResponseRange()); more {
				r.todo = append(r.todo, p)
			}
		}
	}
	return nil
}

// nextBatch puts many first pages in a transaction, since most are small, but only one later page.
func (r *reading) nextBatch(todo []*part) []*part {
	n := min(r.batch, len(todo))
	if later := slices.IndexFunc(todo[:n], func(p *part) bool { return len(p.pairs) > 0 }); later >= 0 {
		n = later + 1
	}
	return todo[:n]
}

// adapt changes the plan to get past err, or returns it.
func (r *reading) adapt(err error) error {
	switch {
	case errors.Is(err, rpctypes.ErrTooManyOps) && r.batch > 1:
		r.batch /= 2
		return nil
	case r.restarts == restarts:
		return err
	case errors.Is(err, rpctypes.ErrPermissionDenied):
		r.refused = true
	case errors.Is(err, rpctypes.ErrCompacted):
		r.plan()
	default:
		return err
	}
	r.restarts++
	return nil
}

// add takes in a page and reports whether another follows.
func (p *part) add(page *pb.RangeResponse) bool {
	p.pairs = slices.Grow(p.pairs, int(page.Count))
	size := 0
	for _, kv := range page.Kvs {
		p.pairs = append(p.pairs, memkv.Pair{Key: string(kv.Key), Value: string(kv.Value)})
		size += len(kv.Key) + len(kv.Value)
	}
	if page.More {
		p.rest.start = exactly(p.pairs[len(p.pairs)-1].Key).end
		p.limit = min(1+pageBytes*int64(len(page.Kvs))/int64(size), largestPage)
	}
	return page.More
}
