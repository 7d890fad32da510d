package consul

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/hashicorp/consul/api"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/internal/connect"
	"github.com/confd/confd/internal/suggest"
)

// Consul gives the same empty answer for a service that has scaled to zero, one that the
// token may not read, one that a wipe has taken and a mistyped name. Only the first is an empty group.

// sightings holds, for each service, the highest index at which it is known to have had an instance.
type sightings struct {
	mu      sync.Mutex
	indexes map[string]uint64
	// revision is the catalog's last index.
	revision uint64
	// emptied says that the index has gone back, and that only Consul's own service has been seen since.
	emptied bool
}

// ownService is in every catalog, also in a new one.
const ownService = "consul"

func (m *sightings) note(name string, index uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.indexes[name] = max(m.indexes[name], index)
}

func (m *sightings) reached() uint64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.revision
}

// advance takes a catalog that was read after known was reached. If its index has gone back, no sighting
// counts any more, also once the index has caught up. It reports whether that has left c empty.
func (m *sightings) advance(known uint64, c catalog) (emptied bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if c.index < known {
		delete(m.indexes, ownService)
		m.revision, m.emptied = 0, m.emptied || len(m.indexes) > 0
		clear(m.indexes)
	}
	m.revision = max(m.revision, c.index)
	m.emptied = m.emptied && len(without(c.names, []string{ownService})) == 0
	return m.emptied
}

// deregistered reports whether a catalog at revision can have lost the service by a deregistration.
// If not, the sighting is forgotten.
func (m *sightings) deregistered(name string, revision uint64) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	index, seen := m.indexes[name]
	if revision <= index {
		delete(m.indexes, name)
	}
	return seen && revision > index
}

// absence returns why a service that c lacks is no empty group, or else nil. err is a failure of the store.
func (s *session) absence(ctx context.Context, name string, c catalog) (why, err error) {
	// Unlike a list, a service's configuration entry is refused to a token that may not read the service.
	_, err = s.call(ctx, query{}, func(o *api.QueryOptions) (*api.QueryMeta, error) {
		var entry struct{}
		return s.client.Raw().Query("/v1/config/service-defaults/"+name, &entry, o)
	})
	status, answered := errors.AsType[api.StatusError](err)
	hint := "check the name and -datacenter"
	if nearest := suggest.Nearest(name, c.names); nearest != "" {
		hint = fmt.Sprintf("did you mean /%s?", element(nearest))
	}
	switch {
	case isDenied(err):
		return connect.Refusal("permission denied for the service %q; give -auth-token a token that may read it, or else %s", name, hint), nil
	case err == nil, answered && strings.Contains(status.Body, "Config entry not found"):
	case answered && status.Code < http.StatusInternalServerError:
		return fmt.Errorf("the service %q has no instance that the token may read, and /v1/config did not say whether it may read any: %w", name, s.explain(err)), nil
	default:
		return nil, err
	}
	if s.seen.deregistered(name, c.index) {
		return nil, nil
	}
	return backends.Mark(backends.ErrUnknownGroup, fmt.Errorf(
		"the service %q has no instance registered, and confd did not see its last instance deregister; set allow_empty = true if it may have none, or else %s", name, hint)), nil
}
