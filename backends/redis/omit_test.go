package redis

import (
	"testing"

	"github.com/confd/confd/backends/internal/conformance"
	"github.com/confd/confd/internal/testserver"
)

func TestOmittedFolders(t *testing.T) {
	omitted := func(prefixes ...string) func(*testing.T) {
		return func(t *testing.T) {
			r, c := startAs(t, "~* &* +@all")
			proxy := testserver.NewProxy(t, r.Addr)
			c.Nodes = []string{proxy.Addr}
			conformance.WantOmitted(t, conformance.OmitStore{Backend: open(t, c), Proxy: proxy, Put: r.PutAll, Delete: r.Delete}, prefixes...)
		}
	}
	together(t, cases{"between": omitted("/app", "/db"), "inside": omitted("/")})
}

func TestScanPattern(t *testing.T) {
	r := start(t)
	want := values{"/]/k": "1", "/^/k": "2", "/-/k": "3", `/\/k`: "4", "/é/k": "5", "/è/k": "6"}
	r.PutAll(want)
	c := Config{Nodes: []string{r.Addr}}
	got, err := open(t, c).Read(t.Context(), []string{"/-", `/\`, "/]", "/^", "/è", "/é"})
	if err != nil || len(got.Pairs) != len(want) {
		t.Errorf("got %v and error %v, want %v", got.Pairs, err, want)
	}
	if pattern := (stems{"/app", "/auth", "/db"}).pattern(); pattern != `/[\a\d]*` {
		t.Errorf("the pattern is %s, which should leave other names out", pattern)
	}
}
