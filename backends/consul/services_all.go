package consul

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/consul/api"
	"golang.org/x/sync/errgroup"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/fanout"
	"github.com/confd/confd/memkv"
)

// An agent allows 200 connections from one address, too few for a blocking query on each service. So "/" is
// followed with three: on the checks, the nodes and the catalog. Their replies only say which services to read.
// Each is compared with the rosters, and not with the reply before it: a roster may have been
// read during a change that was undone between two replies.

const (
	// listGap paces the queries on all checks and on all nodes.
	listGap = 250 * time.Millisecond
	// gapPerService paces the query on the catalog, so that at most 1,000 indexes are asked for in a second.
	gapPerService = time.Millisecond
	// indexesAtOnce bounds those requests, and indexesPerHint how many a change waits for.
	indexesAtOnce, indexesPerHint = 8, 64
)

// hint is what one of the three queries has learnt: a new catalog, or else how to tell the rosters to read again.
type hint struct {
	catalog *catalog
	stale   func(name string, r roster) bool
}

type hints chan hint

func (c hints) send(ctx context.Context, h hint) {
	select {
	case c <- h:
	case <-ctx.Done():
	}
}

// followAll gives sink every service, and then their changes, until a query fails or all must be read again.
func (s *session) followAll(ctx context.Context, prefixes []string, sink backends.Sink) error {
	nodes, err := s.readNodes(ctx, 0)
	if err != nil {
		return err
	}
	v, err := s.survey(ctx, prefixes, survey{})
	if err != nil {
		return err
	}
	sink.Replace(s.stateOf(v, prefixes))
	first, found := catalog{v.names, v.began, v.filtered}, make(hints)
	followers, ctx := errgroup.WithContext(ctx)
	followers.Go(func() error { return s.followChecks(ctx, found) })
	followers.Go(func() error { return s.followNodes(ctx, nodes, found) })
	followers.Go(func() error { return s.followCatalog(ctx, first, found) })
	followers.Go(func() error {
		for {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case h := <-found:
				if err := s.takeHint(ctx, h, &v, prefixes, sink); err != nil {
					return err
				}
			}
		}
	})
	_ = followers.Wait() // The first error is the cause.
	return context.Cause(ctx)
}

// takeHint brings v and sink up to date with h.
func (s *session) takeHint(ctx context.Context, h hint, v *survey, prefixes []string, sink backends.Sink) (err error) {
	var changes []memkv.Change
	whole, revision := false, v.index
	if c := h.catalog; c != nil {
		whole, v.index = c.filtered != v.filtered || !slices.Equal(c.names, v.names), max(v.index, c.index)
	} else if changes, whole, err = s.refresh(ctx, v.rosters, h.stale); err != nil {
		return err
	}
	switch {
	case whole:
		if *v, err = s.survey(ctx, prefixes, *v); err != nil {
			return err
		}
		sink.Replace(s.stateOf(*v, prefixes))
	case len(changes) > 0 || v.index > revision:
		backends.ApplyAt(sink, v.index, changes)
	}
	return nil
}

// refresh reads the stale rosters again. If it takes a survey to tell what has become of one, it reports that.
func (s *session) refresh(ctx context.Context, rosters map[string]roster, stale func(string, roster) bool) (changes []memkv.Change, unclear bool, _ error) {
	var names []string
	for name, r := range rosters {
		if stale(name, r) {
			names = append(names, name)
		}
	}
	fresh, err := s.readRosters(ctx, names)
	if err != nil {
		return nil, false, err
	}
	for name, next := range fresh {
		last := rosters[name]
		diff := last.keys.Diff(next.keys)
		if len(diff) > 0 && next.index < last.index {
			return nil, false, errReload
		}
		if !next.doubtful() {
			s.seen.note(name, next.index)
		}
		rosters[name], changes, unclear = next, append(changes, diff...), unclear || next.needsSurvey(last)
	}
	return changes, unclear, nil
}

// followChecks finds the services in which an instance has another status.
func (s *session) followChecks(ctx context.Context, found hints) error {
	return s.repeat(ctx, 0, true, func() time.Duration { return listGap }, func(index uint64) (uint64, error) {
		var checks api.HealthChecks
		meta, err := s.call(ctx, query{index: index}, func(o *api.QueryOptions) (meta *api.QueryMeta, err error) {
			o.Filter = `Status != "passing"`
			checks, meta, err = s.client.Health().State(api.HealthAny, o)
			return meta, err
		})
		if err != nil {
			return 0, err
		}
		worst := map[checkOwner]status{}
		for _, check := range checks {
			if check == nil {
				return 0, errNotConsul
			}
			owner := ownerOf(check.Node, check.ServiceID)
			worst[owner] = max(worst[owner], statusOf(check))
		}
		found.send(ctx, anyInstance(func(r registration) bool {
			return r.status != max(worst[r.checkOwner], worst[checkOwner{node: r.node}])
		}))
		return meta.LastIndex, nil
	})
}

func anyInstance(stale func(registration) bool) hint {
	return hint{stale: func(_ string, r roster) bool { return slices.ContainsFunc(r.registered, stale) }}
}

// host is what members take from a node.
type host struct {
	name, address, datacenter string
	meta                      map[string]string
	created                   uint64
}

func hostOf(n *api.Node) host { return host{n.Node, n.Address, n.Datacenter, n.Meta, n.CreateIndex} }

func (h host) equal(o host) bool {
	return h.name == o.name && h.address == o.address && h.datacenter == o.datacenter && maps.Equal(h.meta, o.meta)
}

// nodeList is the nodes that the token may see, by name.
type nodeList struct {
	hosts    map[string]host
	index    uint64
	filtered bool
}

func (s *session) readNodes(ctx context.Context, index uint64) (nodeList, error) {
	var nodes []*api.Node
	meta, err := s.call(ctx, query{index: index}, func(o *api.QueryOptions) (meta *api.QueryMeta, err error) {
		nodes, meta, err = s.client.Catalog().Nodes(o)
		return meta, err
	})
	if err != nil {
		return nodeList{}, err
	}
	list := nodeList{map[string]host{}, meta.LastIndex, meta.ResultsFilteredByACLs}
	for _, n := range nodes {
		if n == nil {
			return nodeList{}, errNotConsul
		}
		list.hosts[n.Node] = hostOf(n)
	}
	return list, nil
}

// followNodes finds the services with an instance on a node that has changed, left or been hidden.
func (s *session) followNodes(ctx context.Context, last nodeList, found hints) error {
	return s.repeat(ctx, last.index, true, func() time.Duration { return listGap }, func(index uint64) (uint64, error) {
		next, err := s.readNodes(ctx, index)
		if err != nil {
			return 0, err
		}
		if next.filtered != last.filtered {
			return 0, errReload
		}
		for name, h := range next.hosts {
			// The token has gained an old node. No index shows which services are on it.
			if _, known := last.hosts[name]; !known && h.created <= last.index {
				return 0, errReload
			}
		}
		found.send(ctx, anyInstance(func(r registration) bool { return !r.host.equal(next.hosts[r.host.name]) }))
		last = next
		return next.index, nil
	})
}

// followCatalog finds the services in which an instance has been registered, changed or deregistered.
// The catalog's index shows that one has, but only each service's own index shows which.
func (s *session) followCatalog(ctx context.Context, last catalog, found hints) error {
	gap := func() time.Duration { return max(servicesGap(), time.Duration(len(last.names))*gapPerService) }
	return s.repeat(ctx, last.index, true, gap, func(index uint64) (uint64, error) {
		next, err := s.readCatalog(ctx, index)
		if err != nil {
			return 0, err
		}
		if next.index < last.index {
			return 0, errReload
		}
		found.send(ctx, hint{catalog: &next})
		if next.index > last.index {
			err = s.compareIndexes(ctx, next.names, found)
		}
		last = next
		return next.index, err
	})
}

func (s *session) compareIndexes(ctx context.Context, names []string, found hints) error {
	for names := range slices.Chunk(names, indexesPerHint) {
		indexes, err := fanout.Map(ctx, indexesAtOnce, names, s.rosterIndex)
		if err != nil {
			return err
		}
		found.send(ctx, hint{stale: func(name string, r roster) bool {
			i, asked := slices.BinarySearch(names, name)
			return asked && indexes[i] != r.index
		}})
	}
	return nil
}
