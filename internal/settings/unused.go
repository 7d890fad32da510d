package settings

import (
	"slices"
	"strings"
)

var (
	allServers = []string{"etcd", "consul", "consul-services", "redis", "vault", "zookeeper"}
	tlsServers = allServers[:5]
	vault      = []string{"vault"}
)

// takenBy lists the built-in stores that have a use for each flag. A plugin is given them all.
var takenBy = map[string][]string{
	"node": append([]string{"imds"}, allServers...), "srv-domain": allServers, "srv-record": allServers, "scheme": allServers,
	"username": allServers, "password": allServers, "password-file": allServers, "basic-auth": allServers,
	"client-ca-keys": tlsServers, "client-cert": tlsServers, "client-key": tlsServers, "client-insecure": tlsServers,
	"auth-token": {"consul", "consul-services", "vault"}, "auth-token-file": {"consul", "consul-services", "vault"},
	"auth-type": vault, "role-id": vault, "secret-id": vault, "secret-id-file": vault, "app-id": vault, "user-id": vault,
	"path": vault, "namespace": {"vault", "kubernetes"}, "kubeconfig": {"kubernetes"}, "selector": {"kubernetes"},
	"file": {"file", "cloudinit"}, "filter": {"file"}, "file-verbatim": {"file"},
	"dir":        {"dir"},
	"datacenter": {"consul", "consul-services"}, "service-health": {"consul-services"}, "separator": {"redis"}, "sentinel-master": {"redis"},
	"region": {"ssm", "dynamodb", "secretsmanager"}, "table": {"dynamodb"},
}

// warnOfUnused names each flag that none of the stores has a use for. Variables and the
// file are spared, since one set of those often serves several command lines.
func (l *loader) warnOfUnused() {
	for _, s := range l.table {
		stores, known := takenBy[s.flag]
		if known && l.from[s.flag] == fromFlag && !slices.ContainsFunc(l.Sources, func(src Source) bool {
			kind := KindOf(src.Backend)
			return !kind.BuiltIn() || slices.Contains(stores, kind.canonical()) || s.flag == "node" && kind.Place == AWS // which says more
		}) {
			l.warnf("Ignoring -%s, which -backend %s does not use; it is for %s", s.flag, l.Backend, strings.Join(stores, ", "))
		}
	}
}

// warnOfIdle names each flag that another setting leaves with nothing to do. The commands are
// spared, so that they can be given the daemon's own line.
func (l *loader) warnOfIdle() {
	if l.Command != "" {
		return
	}
	for _, flag := range []string{"watch", "interval", "debounce", "max-wait", "metrics-addr"} {
		if l.Onetime && l.from[flag] == fromFlag && (flag != "watch" || l.Watch) {
			l.warnf("Ignoring -%s, which is for a daemon; remove it or -onetime", flag)
		}
	}
}
