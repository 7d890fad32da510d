package kubernetes

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strconv"

	"github.com/confd/confd/memkv"
)

// slice is the content of an EndpointSlice.
type slice struct {
	AddressType string
	Endpoints   []struct {
		Addresses      []string
		Conditions     struct{ Ready *bool }
		TargetRef      struct{ Name string }
		NodeName, Zone string
	}
	Ports []struct {
		Name string
		Port int
	}
}

// members returns the keys of a Service's ready endpoints, below root. A pod that is in several slices,
// as one with two families of address is, counts once. The first slice to give a key wins, and IPv4 comes first.
func members(root string, byName map[string]slice) (pairs []memkv.Pair) {
	names := slices.SortedFunc(maps.Keys(byName), func(a, b string) int {
		return cmp.Or(cmp.Compare(byName[a].AddressType, byName[b].AddressType), cmp.Compare(a, b))
	})
	given := map[string]bool{}
	for _, name := range names {
		s := byName[name]
		for _, e := range s.Endpoints {
			if ready := e.Conditions.Ready; len(e.Addresses) == 0 || ready != nil && !*ready {
				continue
			}
			member := url.QueryEscape(e.TargetRef.Name)
			if member == "" || member == "." || member == ".." {
				member = url.QueryEscape(e.Addresses[0])
			}
			add := func(field, value string) {
				if key := root + "/" + member + "/" + field; value != "" && !given[key] {
					given[key], pairs = true, append(pairs, memkv.Pair{Key: key, Value: value})
				}
			}
			add("address", e.Addresses[0])
			add("node", e.NodeName)
			add("zone", e.Zone)
			for _, p := range s.Ports {
				if p.Port == 0 {
					continue
				}
				if add("port", strconv.Itoa(p.Port)); p.Name != "" {
					add("ports/"+p.Name, strconv.Itoa(p.Port))
				}
			}
		}
	}
	return pairs
}
