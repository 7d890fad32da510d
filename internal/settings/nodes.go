package settings

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/confd/confd/internal/lazy"
)

// lookupTimeout keeps a dead name server from hanging the start.
const lookupTimeout = 8 * time.Second

// ResolveNodes returns the store's addresses: those in the SRV record if one is
// named, else Nodes, else ETCDCTL_PEERS for etcd. With none, the backend chooses.
func (s Store) ResolveNodes(ctx context.Context, resolver *net.Resolver) ([]string, error) {
	etcd := s.Backend == "etcd" || s.Backend == "etcdv3"
	switch {
	case s.Backend == "env" || s.Backend == "file" || s.Backend == "cloudinit":
		return nil, nil
	case s.SRVRecord != "":
		return s.discover(ctx, resolver, s.SRVRecord, "-srv-record")
	case s.SRVDomain != "":
		record := fmt.Sprintf("_%s._tcp.%s.", s.Backend, strings.TrimSuffix(s.SRVDomain, "."))
		return s.discover(ctx, resolver, record, "-srv-domain")
	case len(s.Nodes) > 0:
		return s.Nodes, nil
	case etcd && len(s.etcdPeers) > 0:
		return s.etcdPeers, nil
	}
	return nil, nil
}

// Identity is equal for settings that name the same data. It holds no credential, which may change.
func (s Store) Identity() string {
	backend, nodes := strings.TrimSuffix(s.Backend, "v3"), s.Nodes
	if len(nodes) == 0 && backend == "etcd" {
		nodes = s.etcdPeers
	}
	nodes = slices.Clone(nodes)
	for i, node := range nodes {
		nodes[i] = userinfo().ReplaceAllString(node, "$1")
	}
	slices.Sort(nodes)
	var options []string
	if s.FileVerbatim {
		options = []string{"-file-verbatim"}
	}
	if len(s.Options) > 0 {
		options = append(options, fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, s.Options))))
	}
	return fmt.Sprintf("%q", append([]string{
		backend, s.SRVRecord, s.SRVDomain, s.Namespace, s.Datacenter, s.SentinelMaster, s.Separator, s.Region, s.Table, s.Filter,
	}, slices.Concat(nodes, s.Files, s.ambient, options)...))
}

var userinfo = lazy.Regexp(`(^|://)[^/]*@`)

// ambient lists the variables through which a store's own library learns where the data is.
func ambient(backend string) []string {
	switch backend {
	case "consul", "consul-services":
		return []string{"CONSUL_HTTP_ADDR", "CONSUL_NAMESPACE", "CONSUL_PARTITION"}
	case "vault":
		return []string{"VAULT_ADDR", "VAULT_AGENT_ADDR", "VAULT_NAMESPACE"}
	case "ssm", "dynamodb", "secretsmanager":
		return []string{"AWS_REGION", "AWS_DEFAULT_REGION", "AWS_PROFILE", "AWS_ENDPOINT_URL"}
	}
	return nil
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
