package consul

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strconv"

	"github.com/hashicorp/consul/api"

	"github.com/confd/confd/memkv"
)

// roster is one service's healthy instances, as keys.
type roster struct {
	keys memkv.Snapshot
	// registered counts the instances, healthy or not.
	registered int
	index      uint64
	filtered   bool
}

// doubtful reports whether the answer may be a denial in disguise.
func (r roster) doubtful() bool { return r.registered == 0 || r.filtered }

// awaitRoster returns the index to wait for next, once the service may have passed this one. The rest of the
// reply is dropped: since Consul 1.10 it comes from the agent's streaming view, which may lag and does not own up to ACLs.
func (s *session) awaitRoster(ctx context.Context, name string, index uint64) (uint64, error) {
	meta, err := s.call(ctx, query{index: index}, func(o *api.QueryOptions) (*api.QueryMeta, error) {
		return s.client.Raw().Query("/v1/health/service/"+name, new([]struct{}), o)
	})
	if err != nil {
		return 0, err
	}
	return meta.LastIndex, nil
}

// readRoster reads a service. It asks for failing instances too, to tell
// a service that is down from one that is unknown or hidden.
func (s *session) readRoster(ctx context.Context, name string) (roster, error) {
	var entries []*api.ServiceEntry
	meta, err := s.call(ctx, query{}, func(o *api.QueryOptions) (meta *api.QueryMeta, err error) {
		entries, meta, err = s.client.Health().Service(name, "", false, o)
		return meta, err
	})
	if err != nil {
		return roster{}, err
	}
	r := roster{index: meta.LastIndex, filtered: meta.ResultsFilteredByACLs}
	var pairs []memkv.Pair
	for _, e := range entries {
		if e == nil || e.Node == nil || e.Service == nil || slices.Contains(e.Checks, nil) {
			return roster{}, errNotConsul
		}
		if e.Service.Service != name { // Consul ignores case here, but not in its catalog.
			continue
		}
		r.registered++
		if status := e.Checks.AggregatedStatus(); status == api.HealthPassing || status == api.HealthWarning {
			pairs = append(pairs, member(e)...)
		}
	}
	r.keys = memkv.New(pairs)
	return r, nil
}

// member returns an instance's keys. An ID is unique only on its node, so the name holds both.
func member(e *api.ServiceEntry) (pairs []memkv.Pair) {
	root := "/" + element(e.Service.Service) + "/" + element(e.Service.ID) + "@" + element(e.Node.Node) + "/"
	add := func(key, value string) { pairs = append(pairs, memkv.Pair{Key: root + key, Value: value}) }
	add("address", cmp.Or(e.Service.Address, e.Node.Address))
	add("id", e.Service.ID)
	add("node", e.Node.Node)
	if e.Service.Port != 0 {
		add("port", strconv.Itoa(e.Service.Port))
	}
	for i, tag := range slices.Compact(slices.Sorted(slices.Values(e.Service.Tags))) {
		add("tags/"+strconv.Itoa(i), tag)
	}
	for key, value := range e.Service.Meta {
		add("meta/"+element(key), value)
	}
	return pairs
}

// element spells a name with no slash, "@" or character of a pattern. Names that differ stay different.
func element(name string) string { return url.QueryEscape(name) }
