package etcd

import (
	"testing"

	"github.com/confd/confd/backends/internal/conformance"
	"github.com/confd/confd/internal/testserver"
)

func omitStore(t *testing.T, o options) conformance.OmitStore {
	e := testserver.StartEtcd(t, o)
	proxy := testserver.NewProxy(t, e.Addr)
	return conformance.OmitStore{Backend: open(t, at(proxy.Addr)), Proxy: proxy, Put: e.PutAll, Delete: e.Delete}
}

func TestOmittedFolders(t *testing.T) {
	onEachVersion(t, cases{
		"between":      func(t *testing.T, o options) { conformance.WantOmitted(t, omitStore(t, o), "/app", "/db") },
		"inside":       func(t *testing.T, o options) { conformance.WantOmitted(t, omitStore(t, o), "/") },
		"transactions": func(t *testing.T, o options) { conformance.WantWholeAroundOmitted(t, omitStore(t, o)) },
		"names with no slash": func(t *testing.T, o options) {
			s := omitStore(t, o)
			put, remove := s.Put, s.Delete
			s.Delete = func(keys ...string) { remove(keys[0][1:]) }
			s.Put = func(v values) {
				if _, ours := v["/app/n"]; ours {
					bare := values{}
					for key, value := range v {
						bare[key[1:]] = value
					}
					v = bare
				}
				put(v)
			}
			conformance.WantOmitted(t, s, "/app", "/db")
		},
	})
}
