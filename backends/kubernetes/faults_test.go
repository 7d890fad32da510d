package kubernetes

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/internal/conformance"
	"github.com/confd/confd/internal/testserver"
	"github.com/confd/confd/memkv"
)

// watcher is one call of Watch, and its sink.
type watcher struct {
	t      *testing.T
	states chan backends.State
	ended  chan error
}

func watch(t *testing.T, b *backend, prefixes ...string) watcher {
	w := watcher{t, make(chan backends.State, 100), make(chan error, 1)}
	ctx, cancel := context.WithTimeout(t.Context(), testserver.Patience)
	var running sync.WaitGroup
	running.Go(func() { w.ended <- b.Watch(ctx, prefixes, w) })
	t.Cleanup(func() { cancel(); running.Wait() })
	return w
}

func (w watcher) Replace(s backends.State) { w.states <- s }
func (watcher) Apply([]memkv.Change)       {}
func (watcher) Fail(error)                 {}

func (w watcher) nextState() (s backends.State) {
	w.t.Helper()
	select {
	case s = <-w.states:
	case err := <-w.ended:
		w.t.Fatal(err)
	}
	return s
}

// front returns a backend whose requests pass through handle, which may leave them to the real server.
func (s space) front(handle func(w http.ResponseWriter, r *http.Request, server http.Handler)) *backend {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: s.Server.Addr})
	transport := &http.Transport{TLSClientConfig: s.Server.CA.Config("front")}
	proxy.Transport, proxy.ErrorHandler = transport, func(http.ResponseWriter, *http.Request, error) {}
	front := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(w, r, proxy) }))
	front.TLS = s.Server.CA.Config("front")
	front.StartTLS()
	s.t.Cleanup(func() { front.Close(); transport.CloseIdleConnections() })
	return open(s.t, s.config(front.Listener.Addr().String(), readAll, keepRollouts))
}

func setParam(r *http.Request, name, value string) {
	params := r.URL.Query()
	params.Set(name, value)
	r.URL.RawQuery = params.Encode()
}

func testSilence(s space) {
	s.PutData(configMaps, "app", "k", "1")
	proxy := testserver.NewProxy(s.t, s.Server.Addr)
	config := s.config(proxy.Addr, readAll)
	f := conformance.Follow(s.t, open(s.t, config), scopes("/configmaps")...)
	f.Await(values{"/configmaps/app/k": "1"})
	proxy.BlackHole()
	s.PutData(configMaps, "app", "k", "2")
	_, err := open(s.t, config).Read(s.t.Context(), []string{"/configmaps"})
	conformance.WantError(s.t, err, "no answer")
	proxy.Mend()
	f.Await(values{"/configmaps/app/k": "2"})
}

// The front speaks HTTP/1.1, so that watches must ask for a short life.
func testEndedWatches(s space) {
	b := s.front(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.URL.Query().Get("timeoutSeconds") == fmt.Sprint(unpingedWatch.Seconds()) {
			setParam(r, "timeoutSeconds", "2")
		}
		server.ServeHTTP(w, r)
	})
	w := watch(s.t, b, "/configmaps")
	for range 3 {
		w.nextState()
	}
}

func testStrangeAnswers(s space) {
	for _, c := range []struct {
		code       int
		body, want string
	}{
		{200, "<html>s3cret", "not from a Kubernetes API server"},
		{200, "{}", "not from a Kubernetes API server"},
		{200, `{"kind":"ConfigMapList","metadata":{"resourceVersion":"1"},"items":[`, "the connection was lost"},
		{404, "s3cret", "404 Not Found"},
		{302, "", "302 Found"},
		{500, `{"message":"s3cret"}`, "500 Internal Server Error"},
	} {
		b := s.front(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(c.code)
			fmt.Fprint(w, c.body)
		})
		_, err := b.Read(s.t.Context(), []string{"/configmaps"})
		conformance.WantError(s.t, err, c.want)
		_, err = b.Get(s.t.Context(), recordKey)
		conformance.WantError(s.t, err, c.want)
	}
}

func testTooManyRequests(s space) {
	var calls atomic.Int64
	b := s.front(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if calls.Add(1) == 1 {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		server.ServeHTTP(w, r)
	})
	testserver.Eventually(s.t, func() error { // Under load, the time for another try may be up.
		calls.Store(0)
		_, err := b.Read(s.t.Context(), []string{"/configmaps"})
		return err
	})
}

// A restart also makes the server forget the versions before it.
func TestRestartAndExpiredVersion(t *testing.T) {
	t.Parallel()
	s := space{testserver.StartKubernetes(t).Namespace(t), t}
	s.PutData(configMaps, "app", "k", "1")
	proxy := testserver.NewProxy(t, s.Server.Addr)
	b := open(t, s.config(proxy.Addr, readAll))
	f := conformance.Follow(t, b, scopes("/configmaps")...)
	f.Await(values{"/configmaps/app/k": "1"})
	s.Server.Kill()
	_, err := open(t, Config{Kubeconfig: s.Kubeconfig(s.Server.Addr, "s3cret")}).Read(t.Context(), []string{"/"})
	conformance.WantError(t, err, "check that the API server is running")
	proxy.Cut()
	s.Server.Start()
	s.PutData(configMaps, "app", "k", "2")
	proxy.Mend()
	f.Await(values{"/configmaps/app/k": "2"})

	var expiring atomic.Int64
	b = s.front(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if strings.Contains(r.URL.RawQuery, "watch=true") && expiring.Add(-1) >= 0 {
			s.PutData(configMaps, "app", "k", "3")
			setParam(r, "resourceVersion", "1")
		}
		server.ServeHTTP(w, r)
	})
	expiring.Store(1)
	w := watch(t, b, "/configmaps")
	if before, after := w.nextState().Pairs[0], w.nextState().Pairs[0]; before == after {
		t.Errorf("the change behind an expired version was lost: still %v", after)
	}
}
