package etcd

import (
	"fmt"
	"testing"

	"github.com/confd/confd/backends/internal/conformance"
	"github.com/confd/confd/internal/testserver"
)

func TestUnrelatedKeys(t *testing.T) {
	all := cases{}
	for _, n := range []int{1, fewLanes} {
		all[fmt.Sprint(2*n, " prefixes")] = func(t *testing.T, o options) { conformance.WantUnrelatedSpared(t, omitStore(t, o), n) }
	}
	onEachVersion(t, all)
}

func TestProgressIsTrustedOnlyWhereItIsFixed(t *testing.T) {
	for version, want := range map[string]bool{"3.4.37": false, "3.5.12": false, "3.5.13": true, "3.6.0-rc.1": true, "3.10.0": true, "": false} {
		if fixesProgress(version) != want {
			t.Errorf("%q: want %t", version, want)
		}
	}
	onEachVersion(t, cases{"a user with one grant": func(t *testing.T, o options) {
		r, err := open(t, withLogin(at(startGranted(t, o, "/app/").Addr))).reach(t.Context(), []string{"/app"}, nil)
		if err != nil {
			t.Fatal(err)
		}
		defer r.close()
		if got, want := r.ordersProgress(t.Context()), o.Version != "3.4"; got != want {
			t.Errorf("got %t, want %t", got, want)
		}
	}})
}

func TestOnlyTheFirstFailingCallKeepsDialling(t *testing.T) {
	proxy := testserver.NewProxy(t, testserver.Addr(t))
	b := open(t, at(proxy.Addr))
	conformance.WantError(t, conformance.ReadError(t, b), proxy.Addr)
	b.window = testserver.Patience
	before := proxy.Connections()
	conformance.WantError(t, conformance.ReadError(t, b), proxy.Addr)
	if n := proxy.Connections() - before; n != 1 {
		t.Errorf("the second call made %d connections", n)
	}
}
