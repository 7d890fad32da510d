package consul

import (
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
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

func TestWarnsOfFolderInsidePrefix(t *testing.T) {
	t.Parallel()
	c := start(t)
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	must(t, err)
	t.Cleanup(func() { log.Close() })
	b := open(t, Config{Nodes: []string{c.Addr}, Log: slog.New(slog.NewTextHandler(log, nil))})
	b.wait = time.Hour
	f := conformance.Follow(t, b, scope("/"))
	for i := range 3 {
		n := strconv.Itoa(i)
		c.PutAll(values{"/app/a": n, conformance.Rollouts + "/record": n})
		f.Await(values{"/app/a": n})
	}
	text, err := os.ReadFile(log.Name())
	must(t, err)
	if strings.Count(string(text), "a narrower prefix or keys") != 1 {
		t.Errorf("want one warning with the fix, got %q", text)
	}
}
