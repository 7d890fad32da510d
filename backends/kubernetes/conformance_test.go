package kubernetes

import (
	"context"
	"strings"
	"testing"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/internal/conformance"
	"github.com/confd/confd/internal/testserver"
)

func testConformance(shared space) {
	conformance.Run(shared.t, func(t *testing.T) conformance.Store {
		if strings.HasSuffix(t.Name(), "/history") {
			return withHistory(t)
		}
		s, proxy := space{shared.Server.Namespace(t), t}, testserver.NewProxy(t, shared.Server.Addr)
		return conformance.Store{
			Backend: spelled{open(t, s.config(proxy.Addr, readAll))}, Put: s.putAll, Delete: s.deleteAll,
			Break: func() func() { proxy.Cut(); return proxy.Mend },
		}
	})
}

// withHistory has a server of its own, and the one token that outlasts a wipe.
func withHistory(t *testing.T) conformance.Store {
	server := testserver.StartKubernetes(t)
	s := space{server.Namespace(t), t}
	return conformance.Store{
		Backend: spelled{open(t, Config{Kubeconfig: s.Kubeconfig(server.Addr, server.Admin)})}, Put: s.putAll, Delete: s.deleteAll,
		Restart: server.Restart, Backup: server.Backup, Wipe: func() { server.Wipe(); s.Create() },
	}
}

// byFolder stands in for rights on folders, which no Role can give: /app gets an account that may only read, and other
// folders one with no rights.
type byFolder struct {
	spelled
	reader, stranger *backend
}

func (b byFolder) route(key string) (*backend, string) {
	switch folder, _ := inStore(key); folder {
	case records:
		return b.backend, key
	case "app":
		return b.reader, "/confd" + key
	}
	return b.stranger, "/confd" + key
}

func (b byFolder) Get(ctx context.Context, key string) (backends.Item, error) {
	to, name := b.route(key)
	item, err := to.Get(ctx, name)
	item.Key = key
	return item, err
}

func (b byFolder) List(ctx context.Context, folder string, values bool) ([]backends.Item, error) {
	to, folder := b.route(folder)
	return to.List(ctx, folder, values)
}

func (b byFolder) Swap(ctx context.Context, key, version string, value []byte) (string, error) {
	to, key := b.route(key)
	return to.Swap(ctx, key, version, value)
}

func testSwaps(s space) {
	proxy := testserver.NewProxy(s.t, s.Server.Addr)
	config, reader, stranger := s.config(proxy.Addr, keepRollouts), s.open(rule{Verbs: "get", Resources: configMaps}), s.open()
	s.putRecord("/confd/app/a", "1")
	conformance.RunSwaps(s.t, conformance.SwapStore{
		Open:  func() conformance.Swapper { return byFolder{spelled{open(s.t, config)}, reader, stranger} },
		Proxy: proxy, Put: s.putAll, WriteRight: `on "configmaps" to this account's Role`, Many: 600,
	})
}
