package settings

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"
)

// lookupTimeout keeps a dead name server from hanging the start.
const lookupTimeout = 8 * time.Second

// ResolveNodes returns the store's addresses: those in the SRV record if one is
// named, else Nodes, else ETCDCTL_PEERS for etcd. With none, the backend chooses.
func (s Store) ResolveNodes(ctx context.Context, resolver *net.Resolver) ([]string, error) {
	kind := KindOf(s.Backend)
	switch {
	case kind.Place == Local:
		return nil, nil
	case s.SRVRecord != "":
		return s.discover(ctx, resolver, s.SRVRecord, "-srv-record")
	case s.SRVDomain != "":
		record := fmt.Sprintf("_%s._tcp.%s.", s.Backend, strings.TrimSuffix(s.SRVDomain, "."))
		return s.discover(ctx, resolver, record, "-srv-domain")
	case len(s.Nodes) > 0:
		return s.Nodes, nil
	case kind.canonical() == "etcd" && len(s.etcdPeers) > 0:
		return s.etcdPeers, nil
	}
	return nil, nil
}

// discover returns the targets of an SRV record, best priority first.
func (s Store) discover(ctx context.Context, resolver *net.Resolver, record, flag string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	// Valid targets come with an error when others are malformed.
	_, targets, err := resolver.LookupSRV(ctx, "", "", record)
	var nodes []string
	for _, t := range targets {
		host := strings.TrimSuffix(t.Target, ".")
		if host == "" {
			continue // the target "." says that there is no such service
		}
		node := net.JoinHostPort(host, strconv.Itoa(int(t.Port)))
		// A bare address leaves the choice to the backend, which may have certificates.
		if s.Scheme == "https" && s.Backend != "redis" && s.Backend != "zookeeper" {
			node = "https://" + node
		}
		nodes = append(nodes, node)
	}
	if len(nodes) > 0 {
		return nodes, nil
	}
	if err == nil {
		err = errors.New("it names no server")
	}
	return nil, fmt.Errorf("cannot find nodes in the SRV record %s: %w; check %s, or give -node instead", record, err, flag)
}
