package consul

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/hashicorp/consul/api"

	"github.com/confd/confd/internal/fanout"
	"github.com/confd/confd/memkv"
)

const (
	// readsInParts is how often settle reads what has changed before it reads everything in one request.
	readsInParts = 2
	// txnLimit is how many operations every version of Consul allows in a transaction.
	txnLimit = 64
)

// settle brings t's keys to a state that the store has had, so no transaction is seen in part.
// It reads what differs in the areas' outlines, now, and takes new ones until nothing does.
func (s *session) settle(ctx context.Context, t *tree, token string, now []outline) error {
	for reads := 0; ; reads++ {
		var stale []memkv.Span
		for i, a := range t.areas {
			last := a.outline
			if now[i].filtered {
				t.filtered.Store(true)
			}
			if now[i].index < last.index { // A wipe or a restore looks like deletes. Only a whole state can tell the sink which it was.
				return errReload
			}
			// An area can be empty in both outlines, and have had keys when it was read.
			if a.outline = now[i]; !a.differs(last) && (len(a.top) > 0 || !hasKeys(t.keys, a.root)) {
				continue
			}
			if a.index == last.index { // Keys have come or gone with no write, so any may have.
				last.index = 0
			}
			spans, err := s.stale(ctx, t, token, a.span(), a.outline, last.index)
			if err != nil {
				return err
			}
			stale = append(stale, spans...)
		}
		if len(stale) == 0 {
			return nil
		}
		if reads == readsInParts {
			return s.readTogether(ctx, t, token, stale)
		}
		err := s.read(ctx, t, token, stale...)
		if err != nil || len(t.areas) == 1 && stale[0] == t.areas[0].span() {
			return err
		}
		if now, err = s.outlineAreas(ctx, t, token); err != nil {
			return err
		}
	}
}

// outlineAreas asks first about those that were empty. Their indexes prove nothing, so
// they fit the others only at a moment after which those are found unchanged.
func (s *session) outlineAreas(ctx context.Context, t *tree, token string) ([]outline, error) {
	now := make([]outline, len(t.areas))
	for _, empty := range []bool{true, false} {
		var places []int
		var spans []memkv.Span
		for i, a := range t.areas {
			if empty == (len(a.top) == 0) {
				places, spans = append(places, i), append(spans, a.span())
			}
		}
		outlines, err := s.outlines(ctx, t, token, spans)
		if err != nil {
			return nil, err
		}
		for j, i := range places {
			now[i] = outlines[j]
		}
	}
	return now, nil
}

// read lists each of the spans, which do not overlap.
func (s *session) read(ctx context.Context, t *tree, token string, spans ...memkv.Span) error {
	changes, err := fanout.Map(ctx, parallel, spans, func(ctx context.Context, span memkv.Span) ([]memkv.Change, error) {
		return s.revise(ctx, t, token, span, func(o *api.QueryOptions, _ func(key, value []byte)) (meta *api.QueryMeta, err error) {
			if span.Exact {
				_, meta, err = s.client.KV().Get(span.Text, o)
			} else {
				_, meta, err = s.client.KV().List(span.Text, o)
			}
			return meta, err
		})
	})
	if err == nil {
		t.keys = revised(t.keys, slices.Concat(changes...))
	}
	return err
}

// readTogether is for keys that keep changing. One reply is always of one moment.
func (s *session) readTogether(ctx context.Context, t *tree, token string, stale []memkv.Span) error {
	roots := t.outermost
	if len(roots) > txnLimit || len(t.areas) == 1 && t.owns(t.areas[0].outline) {
		roots = nil
		for _, a := range t.areas {
			roots = append(roots, a.root)
		}
		slices.Sort(roots)
	}
	if len(roots) > 1 && len(roots) <= txnLimit {
		err := s.readInTransaction(ctx, t, token, roots)
		// A proxy may let through nothing but GET.
		if status, refused := errors.AsType[api.StatusError](err); !refused || status.Code/100 != 4 {
			return err
		}
	}
	parent, _ := divide(roots)
	for !addressable(parent) {
		parent = parent[:len(parent)-1]
	}
	err := s.read(ctx, t, token, memkv.Span{Text: parent})
	if isDenied(err) || isBadName(err) {
		return s.read(ctx, t, token, stale...)
	}
	return err
}

func (s *session) readInTransaction(ctx context.Context, t *tree, token string, roots []string) error {
	var ops api.TxnOps
	for _, root := range roots {
		ops = append(ops, &api.TxnOp{KV: &api.KVTxnOp{Verb: api.KVGetTree, Key: root[1:]}})
	}
	changes, err := s.revise(ctx, t, token, memkv.Span{}, func(o *api.QueryOptions, pair func(key, value []byte)) (*api.QueryMeta, error) {
		ok, reply, meta, err := s.client.Txn().Txn(ops, o)
		if err != nil {
			return nil, err
		}
		if !ok {
			return nil, api.StatusError{Code: http.StatusConflict}
		}
		for _, result := range reply.Results {
			if result.KV == nil {
				return nil, errNotConsul
			}
			pair([]byte(result.KV.Key), result.KV.Value)
		}
		// The reply has no index to show that it is Consul's, and an empty one could be anyone's.
		if len(reply.Results) == 0 {
			return nil, api.StatusError{Code: http.StatusNotFound}
		}
		meta.LastIndex = 1
		return meta, nil
	})
	if err == nil {
		t.keys = revised(t.keys, changes)
	}
	return err
}

// revise makes a request for the pairs of span, and returns how they differ from t's keys.
// The pairs of a GET are taken from its reply as it arrives. Any other request must pass them on itself.
func (s *session) revise(ctx context.Context, t *tree, token string, span memkv.Span,
	request func(o *api.QueryOptions, pair func(key, value []byte)) (*api.QueryMeta, error),
) ([]memkv.Change, error) {
	r, name, size := newReviser(within(t.keys, span)), []byte("/"), requestSize
	defer r.stop()
	pair := func(key, value []byte) {
		size += len(key) + len(value) + pairSize
		if name = append(name[:1], key...); t.fetches(string(name)) {
			r.add(name, value)
		}
	}
	meta, err := s.call(ctx, query{token: token, pair: pair}, func(o *api.QueryOptions) (*api.QueryMeta, error) { return request(o, pair) })
	if err != nil {
		return nil, err
	}
	if t.cost.Add(int64(size)); meta.ResultsFilteredByACLs {
		t.filtered.Store(true)
	}
	return r.end(), nil
}
