package consul

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/hashicorp/consul/api"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/internal/connect"
	"github.com/confd/confd/internal/fanout"
)

// services does not embed the key-value backend, whose layout it must not share.
type services struct{ conn *backend }

// NewServices returns a backend of the instances of Consul's services, as
// /SERVICE/MEMBER/address and so on. It is also a [backends.Watcher]. It does not connect.
func NewServices(c Config) (backends.Backend, error) {
	b, err := New(c)
	if err != nil {
		return nil, err
	}
	return services{b.(*backend)}, nil
}

func (b services) Read(ctx context.Context, prefixes []string) (backends.State, error) {
	if len(prefixes) == 0 {
		return backends.State{}, ctx.Err()
	}
	s, err := b.connect(ctx)
	if err != nil {
		return backends.State{}, err
	}
	defer s.close()
	v, err := s.survey(ctx, prefixes, survey{})
	if err != nil {
		return backends.State{}, s.blame(err)
	}
	return s.stateOf(v, prefixes), nil
}

func (services) Close() error { return nil }

func (b services) connect(ctx context.Context) (*session, error) {
	return b.conn.connectBy(ctx, func(ctx context.Context, s *session) error {
		_, err := s.readCatalog(ctx, 0)
		return err
	})
}

// catalog is the sorted names of the services that the token may see.
type catalog struct {
	names    []string
	index    uint64
	filtered bool
}

func (s *session) readCatalog(ctx context.Context, index uint64) (catalog, error) {
	var tags map[string][]string
	meta, err := s.call(ctx, query{index: index, consistent: index == 0}, func(o *api.QueryOptions) (meta *api.QueryMeta, err error) {
		tags, meta, err = s.client.Catalog().Services(o)
		return meta, err
	})
	if err != nil {
		return catalog{}, err
	}
	return catalog{slices.Sorted(maps.Keys(tags)), meta.LastIndex, meta.ResultsFilteredByACLs}, nil
}

// survey is the catalog, and the services that some prefixes need.
type survey struct {
	catalog
	// began is the catalog's index before the rosters were read.
	began   uint64
	rosters map[string]roster
	// doubts says, for each service whose roster cannot be trusted, why not.
	doubts map[string]error
	// emptied says that a wipe or a restore has left only Consul's own service.
	emptied bool
}

// survey reads the services, and finds out why those that are empty are. It keeps the rosters
// of last for the services that are still in the catalog, or fails with errReload if that has gone back.
func (s *session) survey(ctx context.Context, prefixes []string, last survey) (survey, error) {
	known := s.seen.reached()
	v, err := s.readServices(ctx, prefixes, last)
	if err != nil {
		return survey{}, err
	}
	v.emptied = s.seen.advance(known, v.catalog)
	names := v.needed(prefixes...)
	doubts, err := fanout.Map(ctx, parallel, names, func(ctx context.Context, name string) (doubt, err error) {
		switch r := v.rosters[name]; {
		case !r.doubtful():
			s.seen.note(name, r.index)
			return nil, nil
		case slices.Contains(v.names, name):
			return connect.Refusal(`permission denied for the nodes of the service %q; give -auth-token a token that may read node_prefix ""`, name), nil
		default:
			return s.absence(ctx, name, v.catalog)
		}
	})
	if err != nil {
		return survey{}, err
	}
	v.doubts = map[string]error{}
	for i, name := range names {
		v.doubts[name] = doubts[i]
	}
	return v, nil
}

// readServices reads the catalog and the rosters. The catalog tells why one is empty
// only if it has stood still meanwhile, so it is then read again.
func (s *session) readServices(ctx context.Context, prefixes []string, last survey) (survey, error) {
	const tries = 5
	before, err := s.readCatalog(ctx, 0)
	for try := 1; err == nil; try++ {
		if before.index < last.index {
			return survey{}, errReload
		}
		v, kept := survey{catalog: before, began: before.index}, map[string]roster{}
		for _, name := range v.names {
			if r := last.rosters[name]; !r.doubtful() {
				kept[name] = r
			}
		}
		missing := slices.DeleteFunc(v.needed(prefixes...), func(name string) bool { return !kept[name].doubtful() })
		if v.rosters, err = s.readRosters(ctx, missing); err != nil {
			break
		}
		maps.Copy(v.rosters, kept)
		if !slices.ContainsFunc(slices.Collect(maps.Values(v.rosters)), roster.doubtful) {
			return v, nil
		}
		if before, err = s.readCatalog(ctx, 0); err != nil {
			break
		}
		if before.index < v.index {
			return survey{}, errRewound
		}
		moved := func(name string) bool {
			return v.rosters[name].doubtful() && slices.Contains(v.names, name) != slices.Contains(before.names, name)
		}
		if !slices.ContainsFunc(v.needed(prefixes...), moved) {
			v.index = before.index
			return v, nil
		}
		if try == tries {
			err = errors.New("the list of services changes faster than confd can read it")
		}
	}
	return survey{}, err
}

// needed returns the names of the services that the prefixes fetch.
func (c catalog) needed(prefixes ...string) (names []string) {
	for _, prefix := range prefixes {
		first, _, _ := strings.Cut(prefix[1:], "/")
		if first == "" {
			names = append(names, c.names...)
		} else if name, err := url.QueryUnescape(first); err == nil && element(name) == first {
			names = append(names, name)
		} else {
			names = append(names, first)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (s *session) readRosters(ctx context.Context, names []string) (map[string]roster, error) {
	rosters, err := fanout.Map(ctx, parallel, names, s.readRoster)
	byName := map[string]roster{}
	for i, name := range names {
		byName[name] = rosters[i]
	}
	return byName, err
}

func (s *session) stateOf(v survey, prefixes []string) backends.State {
	state := backends.State{Failed: map[string]error{}, History: backends.History{Revision: v.index}}
	for _, r := range v.rosters {
		state.Pairs = appendPairs(state.Pairs, r.keys)
	}
	for _, prefix := range prefixes {
		if err := v.failure(prefix); err != nil {
			state.Failed[prefix] = s.blame(err)
		}
	}
	return state
}

// failure returns why the answer for prefix cannot be trusted, or nil.
func (v survey) failure(prefix string) error {
	if prefix == "/" && v.emptied && !v.filtered {
		return backends.Mark(backends.ErrUnknownGroup,
			errors.New("it has lost all services but its own, as after a wipe or a restore; register them again, or set allow_empty = true"))
	}
	// A catalog always holds Consul's own servers.
	if prefix == "/" && (v.filtered || len(v.names) == 0) {
		return connect.Refusal(`permission denied for some or all services; give -auth-token a token that may read service_prefix "", or name the services in the resource's keys`)
	}
	first, _, _ := strings.Cut(prefix[1:], "/")
	for _, name := range v.needed(prefix) {
		if first != "" && first != element(name) {
			return fmt.Errorf("the keys of the service %q are under /%s; correct the resource's keys", name, element(name))
		}
		if err := v.doubts[name]; err != nil {
			return err
		}
	}
	return nil
}
