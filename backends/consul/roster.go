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

// roster is one service's members, as keys.
type roster struct {
	keys memkv.Snapshot
	// registered has all instances, members or not.
	registered []registration
	index      uint64
	filtered   bool
}

// registration is what a roster took from an instance's checks and node.
type registration struct {
	checkOwner
	status status
	host   host
}

// doubtful reports whether the answer may be a denial in disguise.
func (r roster) doubtful() bool { return len(r.registered) == 0 || r.filtered }

// needsSurvey reports whether the service has come, left or been hidden since last. Only a survey tells which.
func (r roster) needsSurvey(last roster) bool {
	return r.doubtful() != last.doubtful() || r.filtered != last.filtered
}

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

// rosterIndex returns the index that readRoster would. No node has the metadata that it asks for, so no instance is sent.
func (s *session) rosterIndex(ctx context.Context, name string) (uint64, error) {
	meta, err := s.call(ctx, query{}, func(o *api.QueryOptions) (*api.QueryMeta, error) {
		o.NodeMeta = map[string]string{"confd-probe": "none"}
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
		worst := passing
		for _, check := range e.Checks {
			worst = max(worst, statusOf(check))
		}
		r.registered = append(r.registered, registration{ownerOf(e.Node.Node, e.Service.ID), worst, hostOf(e.Node)})
		if worst <= s.worstMember {
			pairs = append(pairs, s.member(e, worst)...)
		}
	}
	r.keys = memkv.New(pairs)
	return r, nil
}

// member returns an instance's keys. An ID is unique only on its node, so the name holds both.
func (s *session) member(e *api.ServiceEntry, health status) (pairs []memkv.Pair) {
	root := "/" + element(e.Service.Service) + "/" + element(e.Service.ID) + "@" + element(e.Node.Node) + "/"
	add := func(key, value string) { pairs = append(pairs, memkv.Pair{Key: root + key, Value: value}) }
	add("address", cmp.Or(e.Service.Address, e.Node.Address))
	add("id", e.Service.ID)
	add("node", e.Node.Node)
	add("datacenter", cmp.Or(e.Node.Datacenter, s.datacenter))
	add("status", health.String())
	add("weight", strconv.Itoa(health.weight(e.Service.Weights)))
	if e.Service.Port != 0 {
		add("port", strconv.Itoa(e.Service.Port))
	}
	for i, tag := range slices.Compact(slices.Sorted(slices.Values(e.Service.Tags))) {
		add("tags/"+strconv.Itoa(i), tag)
	}
	for key, value := range e.Service.Meta {
		add("meta/"+element(key), value)
	}
	for key, value := range e.Node.Meta {
		add("node_meta/"+element(key), value)
	}
	return pairs
}

// element spells a name with no slash, "@" or character of a pattern. Names that differ stay different.
func element(name string) string { return url.QueryEscape(name) }
