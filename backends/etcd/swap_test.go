package etcd

import (
	"testing"

	"github.com/confd/confd/backends/internal/conformance"
	"github.com/confd/confd/internal/testserver"
)

func TestSwaps(t *testing.T) {
	onEachVersion(t, cases{
		"suite": func(t *testing.T, o options) {
			e := startGranted(t, o, "/app/")
			e.GrantWrite(user, "/confd/rollouts/")
			proxy := testserver.NewProxy(t, e.Addr)
			conformance.RunSwaps(t, conformance.SwapStore{
				Open:  func() conformance.Swapper { return open(t, withLogin(at(proxy.Addr))) },
				Proxy: proxy, Put: e.PutAll, WriteRight: "readwrite access with --prefix /app/",
			})
		},
		"wipe": func(t *testing.T, o options) {
			e := testserver.StartEtcd(t, o)
			conformance.WantNewVersionAfterWipe(t, open(t, at(e.Addr)), e.Wipe)
		},
	})
}
