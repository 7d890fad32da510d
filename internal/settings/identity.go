package settings

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
)

// settled adds what a store's own variables say.
func (l *loader) settled(s Store) Store {
	s.etcdPeers = splitList(l.variables["ETCDCTL_PEERS"])
	for _, name := range KindOf(s.Backend).ambient {
		s.ambient = append(s.ambient, l.variables[name])
	}
	return s
}

// Fingerprint is equal for stores that can share a connection. The order of nodes counts, since it is one of preference.
func (s Store) Fingerprint() string {
	s.Backend = KindOf(s.Backend).canonical()
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%#v", s)))
}

// Identity is equal for settings that name the same data. It holds no credential, which may change.
func (s Store) Identity() string {
	backend, nodes := KindOf(s.Backend).canonical(), s.Nodes
	if len(nodes) == 0 && backend == "etcd" {
		nodes = s.etcdPeers
	}
	nodes = slices.Clone(nodes)
	for i, node := range nodes {
		nodes[i] = userinfo.ReplaceAllString(node, "$1")
	}
	slices.Sort(nodes)
	var options []string
	if s.FileVerbatim {
		options = []string{"-file-verbatim"}
	}
	if s.Kubeconfig != "" || s.Selector != "" {
		options = append(options, "-kubeconfig", s.Kubeconfig, "-selector", s.Selector)
	}
	if backend == "consul-services" && s.ServiceHealth != defaults().ServiceHealth {
		options = append(options, "-service-health", s.ServiceHealth)
	}
	if len(s.Options) > 0 {
		options = append(options, fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, s.Options))))
	}
	return fmt.Sprintf("%q", append([]string{
		backend, s.SRVRecord, s.SRVDomain, s.Namespace, s.Datacenter, s.SentinelMaster, s.Separator, s.Region, s.Table, s.Filter,
	}, slices.Concat(nodes, s.Files, s.Dirs, s.ambient, options)...))
}

var userinfo = regexp.MustCompile(`(^|://)[^/]*@`)
