package etcd

import (
	"context"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/confd/confd/backends/internal/conformance"
	"github.com/confd/confd/internal/testserver"
)

func TestNamesWithoutASlash(t *testing.T) {
	onEachVersion(t, cases{
		"read and watch": testBareNames,
		"a key moves":    testRespelling,
		"grants":         testBareGrants,
	})
}

func testBareNames(t *testing.T, o options) {
	e := testserver.StartEtcd(t, o)
	e.PutAll(values{"shop/k": "bare", "shopping": "1", ".dot/a": "2", "/real": "3"})
	b := open(t, at(e.Addr))
	r := conformance.Read(t, b, "shop", "/shop/k", "/.dot", "/")
	conformance.WantKeys(t, r[0], values{"/shop/k": "bare"})
	conformance.WantKeys(t, r[1], values{"/shop/k": "bare"})
	conformance.WantKeys(t, r[2], values{"/.dot/a": "2"})
	conformance.WantKeys(t, r[3], values{"/shop/k": "bare", "/shopping": "1", "/.dot/a": "2", "/real": "3"})

	shop, late, all := followKeys(t, b, "shop"), followKeys(t, b, "late"), followKeys(t, b, "/")
	want := func(value string) {
		t.Helper()
		shop.Await(values{"/shop/k": value})
		all.Await(values{"/shop/k": value, "/shopping": "1", "/.dot/a": "2", "/real": "3"})
	}
	want("bare")
	late.Await(values{})
	e.Put("shop/k", "changed")
	want("changed")
	e.Put("/shop/k", "real")
	want("real")
	e.Put("shop/k", "hidden")
	e.Delete("/shop/k")
	want("hidden")
	e.Put("late/k", "4")
	late.Await(values{"/late/k": "4"})
}

func testRespelling(t *testing.T, o options) {
	e := testserver.StartEtcd(t, o)
	name := "/shop/k"
	e.Put(name, "1")
	r := record(t, open(t, at(e.Addr)), "/shop")
	r.await(values{name: "1"})
	for range 10 {
		next := otherSpelling(name)
		e.Txn(clientv3.OpDelete(name), clientv3.OpPut(next, "1"))
		states, _ := r.await(values{next: "1"})
		for _, state := range states {
			if len(state) != 1 {
				t.Fatalf("half of a transaction was seen: %v", states)
			}
		}
		name = next
	}
}

func testBareGrants(t *testing.T, o options) {
	e := startGranted(t, o, "shop/", "both/", "/both/", "none/")
	e.PutAll(values{"shop/k": "1", "both/k": "2", "/none/k": "s3cret"})
	b := open(t, withLogin(at(e.Addr)))
	wantState(t, read(t, b, "/both", "/none", "/shop"), values{"shop/k": "1", "both/k": "2"}, "/none")
	f := followKeys(t, b, "/shop", "/both")
	f.Await(values{"/shop/k": "1", "/both/k": "2"})
	e.Delete("shop/k")
	f.Await(values{"/both/k": "2"})
	wantState(t, read(t, b, "/shop"), values{})

	e.Do(func(ctx context.Context, c *clientv3.Client) error {
		_, err := c.RoleRevokePermission(ctx, user, "both/", clientv3.GetPrefixRangeEnd("both/"))
		return err
	})
	conformance.WantRefusal(t, read(t, b, "/both").Failed["/both"], "--prefix both/")
}
