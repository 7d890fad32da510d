package consul

import (
	"os"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/confd/confd/backends"
)

func TestMain(m *testing.M) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "CONSUL_") {
			os.Unsetenv(name)
		}
	}
	goleak.VerifyTestMain(m)
}

// open returns a backend with short waits.
func open(t *testing.T, c Config) *backend {
	t.Helper()
	made, err := New(c)
	must(t, err)
	b := made.(*backend)
	b.wait, b.pollEvery = 300*time.Millisecond, 300*time.Millisecond
	return b
}

func at(nodes ...string) Config { return Config{Nodes: nodes} }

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
