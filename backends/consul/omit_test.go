package consul

import (
	"testing"
	"time"

	"github.com/confd/confd/backends/internal/conformance"
	"github.com/confd/confd/internal/testserver"
)

func omitStore(t *testing.T) conformance.OmitStore {
	t.Parallel()
	c := testserver.StartConsul(t, testserver.ConsulOptions{})
	proxy := testserver.NewProxy(t, c.Addr)
	b := open(t, at(proxy.Addr))
	b.wait = time.Hour // so that no change hides behind a timeout
	return conformance.OmitStore{Backend: b, Proxy: proxy, Put: c.PutAll, Delete: c.Delete}
}

func TestOmittedFolder(t *testing.T) { conformance.WantOmitted(t, omitStore(t), "/app", "/db") }

func TestOmittedFolderInsidePrefix(t *testing.T) { conformance.WantOmitted(t, omitStore(t), "/") }

func TestOmittedFolderBesidePrefix(t *testing.T) {
	conformance.WantOmitted(t, omitStore(t), "/app", "/confd/a", "/confd/z", "/db")
}

func TestWholeAroundOmittedFolder(t *testing.T) { conformance.WantWholeAroundOmitted(t, omitStore(t)) }

func TestRestoreAroundOmittedFolder(t *testing.T) {
	t.Parallel()
	c := start(t)
	c.PutAll(values{"/db/a": "1", conformance.Rollouts + "/record": "r"})
	restore := c.Backup()
	c.PutAll(values{"/app/a": "2", "/db/a": "2"})
	f := conformance.Follow(t, open(t, at(c.Addr)), scope("/app", "/db"))
	f.Await(values{"/app/a": "2", "/db/a": "2"})
	restore()
	f.Await(values{"/app/a": "1", "/db/a": "1"})
}
