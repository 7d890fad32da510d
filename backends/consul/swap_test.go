package consul

import (
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/internal/conformance"
	"github.com/confd/confd/internal/testserver"
)

func TestSwaps(t *testing.T) {
	t.Parallel()
	for name, listPolicy := range map[string]bool{"usual": false, "list policy": true} {
		t.Run(name, func(t *testing.T) {
			c := testserver.StartConsul(t, testserver.ConsulOptions{ACL: true, ListPolicy: listPolicy})
			rules := grant("read", "app/")
			if listPolicy {
				rules = grant("list", "app")
			}
			token, _ := c.NewToken(rules + grant("write", "confd/rollouts/"))
			proxy := testserver.NewProxy(t, c.Addr)
			conformance.RunSwaps(t, conformance.SwapStore{
				Open: func() conformance.Swapper {
					b := open(t, Config{Nodes: []string{proxy.Addr}, Token: token})
					b.wait = time.Hour // so that no change hides behind a timeout
					return b
				},
				Proxy: proxy, Put: c.PutAll, WriteRight: `"write" for key_prefix "app/"`,
			})
		})
	}
}

func TestSwapAfterWipe(t *testing.T) {
	t.Parallel()
	c := testserver.StartConsul(t, testserver.ConsulOptions{})
	conformance.WantNewVersionAfterWipe(t, open(t, at(c.Addr)), c.Wipe)
}

func TestSwapBehindProxy(t *testing.T) {
	t.Parallel()
	c := start(t)
	var status atomic.Int64
	server := front(t, c, func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodGet {
			if !r.URL.Query().Has("consistent") {
				t.Errorf("%s may be answered by a former leader", r.URL)
			}
			return true
		}
		http.Error(w, `{"s3cret": 1}`, int(status.Load()))
		return false
	})
	server.Start()
	if _, err := open(t, at(server.URL)).Read(backends.Fresh(t.Context()), []string{"/app"}); err != nil {
		t.Fatal(err)
	}
	for code, want := range map[int64]string{200: "not from Consul", 409: "not from Consul", 403: "forbidden", 502: "502 Bad Gateway"} {
		status.Store(code)
		_, err := open(t, at(server.URL)).Swap(t.Context(), "/app/new", "", []byte("1"))
		conformance.WantError(t, err, want)
		if errors.Is(err, backends.ErrConflict) || errors.Is(err, backends.ErrRefused) != (code == 403) {
			t.Errorf("%d gave the wrong kind of error: %v", code, err)
		}
	}
}

func TestListWhileRightIsRevoked(t *testing.T) {
	t.Parallel()
	c := testserver.StartConsul(t, testserver.ConsulOptions{ACL: true})
	c.PutAll(values{"/app/a": "1"})
	token, setRules := c.NewToken(grant("write", "app/"))
	server := front(t, c, func(_ http.ResponseWriter, r *http.Request) bool {
		if strings.Contains(r.URL.RawQuery, "keys") {
			setRules("")
		}
		return true
	})
	server.Start()
	_, err := open(t, Config{Nodes: []string{server.URL}, Token: token}).List(t.Context(), "/app", false)
	conformance.WantRefusal(t, err, "permission denied to list")
}
