package zookeeper

import (
	"os"
	"testing"

	"go.uber.org/goleak"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/testserver"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func open(t *testing.T, c Config) *backend {
	t.Helper()
	b, err := New(c)
	must(t, err)
	return b.(*backend)
}

func at(nodes ...string) Config { return Config{Nodes: nodes} }

func start(t *testing.T) *testserver.ZooKeeper {
	t.Helper()
	z := testserver.StartZooKeeper(t)
	z.PutAll(values{"/app/a": "1"})
	return z
}

type values = map[string]string

func scope(keys ...string) backends.Scope { return backends.Scope{Keys: keys} }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// write replaces a file in one step.
func write(t *testing.T, path, text string) string {
	t.Helper()
	must(t, os.WriteFile(path+".new", []byte(text), 0o600))
	must(t, os.Rename(path+".new", path))
	return path
}
