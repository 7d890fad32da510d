package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"slices"

	"github.com/confd/confd/internal/members"
)

type address struct {
	Addr netip.Addr
	Type string `json:"OS-EXT-IPS:type"`
}

type server struct {
	Name, Status string
	Zone         string `json:"OS-EXT-AZ:availability_zone"`
	Addresses    map[string][]address
}

// member returns the server with this ID, or none if it is not active or has gone.
func (c *cloud) member(ctx context.Context, id string) ([]members.Member, error) {
	var answer struct{ Server server }
	err := get(ctx, "Nova", c.nova, &answer, nil, "servers", id)
	s := answer.Server
	switch {
	case errors.Is(err, errAbsent):
		return nil, nil
	case err != nil:
		return nil, err
	case s.Status == "":
		return nil, fmt.Errorf("the answer from %s is not from Nova; check the compute endpoint in the catalog", c.nova.Endpoint)
	case s.Status != "ACTIVE":
		return nil, nil
	}
	networks := slices.Sorted(maps.Keys(s.Addresses))
	if len(networks) == 0 {
		return nil, fmt.Errorf("server %s is active, but Nova shows no address for it", id)
	}
	network := cmp.Or(os.Getenv("CONFD_NETWORK"), networks[0])
	m := members.Member{ID: id, Name: s.Name, Zone: s.Zone}
	if setAddresses(&m, s.Addresses[network]); m.Address == "" {
		return nil, fmt.Errorf("server %s has no fixed address on the network %q; set network (CONFD_NETWORK) to one of %q", id, network, networks)
	}
	return []members.Member{m}, nil
}

// setAddresses takes the lowest of each kind, and IPv4 before IPv6, so that Nova's order does not matter.
func setAddresses(m *members.Member, list []address) {
	slices.SortFunc(list, func(a, b address) int { return a.Addr.Compare(b.Addr) })
	for _, a := range list {
		switch text := a.Addr.String(); {
		case !a.Addr.IsValid():
		case a.Type == "floating":
			m.PublicAddress = cmp.Or(m.PublicAddress, text)
		case a.Addr.Is6():
			m.Address, m.IPv6Address = cmp.Or(m.Address, text), cmp.Or(m.IPv6Address, text)
		default:
			m.Address = cmp.Or(m.Address, text)
		}
	}
}
