package consul

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/consul/api"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/internal/conformance"
	"github.com/confd/confd/internal/testserver"
)

// object is part of a request to register.
type object = map[string]any

func register(t *testing.T, c *testserver.Consul, request object) {
	t.Helper()
	_, err := c.Client.Raw().Write("/v1/catalog/register", request, nil, nil)
	must(t, err)
}

// awaitOwnService returns the keys of the service that a new server registers for itself.
func awaitOwnService(t *testing.T, c *testserver.Consul) (keys values) {
	t.Helper()
	testserver.Eventually(t, func() error {
		r := conformance.Read(t, openServices(t, at(c.Addr)), "/consul")[0]
		keys = maps.Collect(r.Keys.Prefixed(""))
		if _, synced := keys["/consul/consul@test/node_meta/consul-network-segment"]; r.Err == nil && !synced {
			return fmt.Errorf("the agent has yet to describe its node: %v", keys)
		}
		return r.Err
	})
	return keys
}

// counter is a proxy that counts, for each service, the replies with an instance in them and those without.
type counter struct {
	*httptest.Server
	mu          sync.Mutex
	read, asked map[string]int
}

func startCounter(t *testing.T, c *testserver.Consul) *counter {
	n := &counter{read: map[string]int{}, asked: map[string]int{}}
	transport := &http.Transport{MaxIdleConnsPerHost: maxBlocking, DisableCompression: true}
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: c.Addr})
	proxy.Transport = transport
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	proxy.ModifyResponse = func(r *http.Response) error {
		n.mu.Lock()
		defer n.mu.Unlock()
		switch folder, name := path.Split(r.Request.URL.Path); {
		case folder != "/v1/health/service/":
		case r.ContentLength >= 0 && r.ContentLength <= int64(len("[]\n")):
			n.asked[name]++
		default:
			n.read[name]++
		}
		return nil
	}
	n.Server = httptest.NewServer(proxy)
	t.Cleanup(func() { n.Close(); transport.CloseIdleConnections() })
	return n
}

// others returns how many services were read, and how many only asked about, apart from those named.
func (n *counter) others(names ...string) (read, asked int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, name := range names {
		delete(n.read, name)
		delete(n.asked, name)
	}
	defer clear(n.read)
	defer clear(n.asked)
	return len(n.read), len(n.asked)
}

func TestRootReadsOnlyWhatHasChanged(t *testing.T) {
	t.Parallel()
	const count = 500
	c := start(t)
	want := awaitOwnService(t, c)
	for i := range count {
		name := fmt.Sprintf("s%03d", i)
		c.Register("n", instance(name, name), api.HealthPassing, "")
		maps.Copy(want, keysOf(name, name))
	}
	// The names are last, so a change is seen only once all other indexes have been compared.
	service, node := object{"Service": "web", "ID": "a"}, object{"Node": "m", "Address": "127.0.0.9"}
	put := func(key string, value object) {
		request := maps.Clone(node)
		request[key] = value
		register(t, c, request)
	}
	put("Service", service)
	for key, value := range keysOf("web", "a") {
		want[strings.Replace(key, "@n", "@m", 1)] = value
	}
	const a = "/web/a@m/"
	want[a+"node"] = "m"
	drop := func(prefix string) {
		maps.DeleteFunc(want, func(key, _ string) bool { return strings.HasPrefix(key, prefix) })
	}

	proxy := startCounter(t, c)
	b := openServices(t, Config{Nodes: []string{proxy.URL}, ServiceHealth: "any"})
	b.conn.pollEvery = b.conn.wait
	f := conformance.Follow(t, b, scope("/"))
	f.Await(want)
	if read, _ := proxy.others("web", "consul"); read != count {
		t.Fatalf("the proxy counted %d services at the start, want %d", read, count)
	}
	step := func(what string, mayAsk bool, keys values, do func()) {
		t.Helper()
		do()
		maps.Copy(want, keys)
		f.Await(want)
		if read, asked := proxy.others("web", "www", "consul"); read > 0 || asked > 0 && !mayAsk {
			t.Errorf("%s: %d other services were read, and %d asked for their index", what, read, asked)
		}
	}
	step("a check fails", false, values{a + "status": "critical", a + "weight": "0"}, func() {
		put("Check", object{"CheckID": "own", "Name": "own", "ServiceID": "a", "Status": "critical"})
	})
	step("it is removed", false, values{a + "status": "passing", a + "weight": "1"}, func() {
		_, err := c.Client.Catalog().Deregister(&api.CatalogDeregistration{Node: "m", CheckID: "own"}, nil)
		must(t, err)
	})
	step("a node's check warns", false, values{a + "status": "warning"}, func() { put("Check", object{"Name": "disk", "Status": "warning"}) })
	step("it passes", false, values{a + "status": "passing"}, func() { put("Check", object{"Name": "disk", "Status": "passing"}) })
	step("a node's metadata", false, values{a + "node_meta/rack": "r1"}, func() { node["NodeMeta"] = values{"rack": "r1"}; register(t, c, node) })
	step("a node's address", false, values{a + "address": "127.0.0.8"}, func() { node["Address"] = "127.0.0.8"; register(t, c, node) })
	for _, change := range []struct {
		field     string
		to        any
		key, want string
	}{
		{"Port", 80, "port", "80"},
		{"Tags", []string{"blue"}, "tags/0", "blue"},
		{"Meta", values{"v": "2"}, "meta/v", "2"},
		{"Address", "127.0.0.7", "address", "127.0.0.7"},
		{"Weights", object{"Passing": 5, "Warning": 1}, "weight", "5"},
	} {
		step(change.field, true, values{a + change.key: change.want}, func() { service[change.field] = change.to; put("Service", service) })
	}
	step("an instance comes", true, keysOf("web", "b"), func() { c.Register("n", instance("web", "b"), api.HealthPassing, "") })
	step("it leaves", true, nil, func() { c.Deregister("n", "b"); drop("/web/b@n/") })
	step("a service comes", true, keysOf("www", "w"), func() { c.Register("n", instance("www", "w"), api.HealthPassing, "") })
	step("it leaves", true, nil, func() { c.Deregister("n", "w"); drop("/www/") })
	step("a node leaves", true, nil, func() {
		_, err := c.Client.Catalog().Deregister(&api.CatalogDeregistration{Node: "m"}, nil)
		must(t, err)
		drop("/web/")
	})
}

// The list of checks is the same before and after, while the service is read in between.
func TestRootSeesAFailureThatWasUndone(t *testing.T) {
	t.Parallel()
	c := start(t)
	want := awaitOwnService(t, c)
	c.Register("n", instance("web", "a"), api.HealthPassing, "")
	waiting, release := make(chan struct{}), make(chan struct{})
	arrived := sync.OnceFunc(func() { close(waiting) })
	server := front(t, c, func(_ http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == "/v1/health/state/any" && r.URL.Query().Has("index") {
			arrived()
			select {
			case <-release:
			case <-r.Context().Done():
			}
		}
		return true
	})
	server.Start()
	f := conformance.Follow(t, openServices(t, at(server.URL)), scope("/"))
	<-waiting
	c.Register("n", instance("web", "a"), api.HealthCritical, "")
	c.Register("n", instance("web", "b"), api.HealthPassing, "")
	maps.Copy(want, keysOf("web", "b"))
	f.Await(want)
	c.Register("n", instance("web", "a"), api.HealthPassing, "")
	close(release)
	maps.Copy(want, keysOf("web", "a"))
	f.Await(want)
}

// awaitState skips to the first whole state that is wanted. On the way, no key may be deleted.
func awaitState(t *testing.T, e events, wanted func(backends.State) bool) backends.State {
	t.Helper()
	for {
		if state := next[backends.State](t, e); wanted(state) {
			return state
		}
	}
}

func failsAtRoot(s backends.State) bool { return s.Failed["/"] != nil }

func TestRootIsLostInARestore(t *testing.T) {
	t.Parallel()
	c := start(t)
	awaitOwnService(t, c)
	restore := c.Backup()
	c.Register("n", instance("web", "a"), api.HealthWarning, "")
	e := watch(t, services{open(t, at(c.Addr))}, "/", "/web")
	next[backends.State](t, e)
	restore()
	failed := next[backends.State](t, e).Failed
	conformance.WantError(t, failed["/"], "lost all services")
	wantUnknown(t, failed["/web"])
}

func TestRootFollowsTheToken(t *testing.T) {
	t.Parallel()
	c := testserver.StartConsul(t, testserver.ConsulOptions{ACL: true})
	const all, nodes = "service_prefix \"\" { policy = \"read\" }\n", "node_prefix \"\" { policy = \"read\" }\n"
	token, setRules := c.NewToken(all)
	c.Register("n", instance("web", "a"), api.HealthPassing, "")
	e := watch(t, services{open(t, Config{Nodes: []string{c.Addr}, Token: token})}, "/")
	conformance.WantRefusal(t, next[backends.State](t, e).Failed["/"], "node_prefix")
	for rules, fix := range (values{all: "node_prefix", nodes: "service_prefix"}) {
		setRules(all + nodes)
		awaitState(t, e, func(s backends.State) bool { return !failsAtRoot(s) })
		setRules(rules)
		conformance.WantRefusal(t, awaitState(t, e, failsAtRoot).Failed["/"], fix)
	}
}

func TestRootFailsWithAnyOfItsQueries(t *testing.T) {
	t.Parallel()
	c := start(t)
	awaitOwnService(t, c)
	for i, broken := range []string{"/v1/health/state/any", "/v1/catalog/nodes", "/v1/catalog/services", "/v1/health/service/web"} {
		c.Register("n", instance("web", "a"), api.HealthPassing, "")
		var failing atomic.Bool
		server := front(t, c, func(w http.ResponseWriter, r *http.Request) bool {
			if failing.Load() && r.URL.Path == broken {
				w.WriteHeader(http.StatusServiceUnavailable)
				return false
			}
			return true
		})
		server.Start()
		e := watch(t, services{open(t, at(server.URL))}, "/")
		next[backends.State](t, e)
		failing.Store(true)
		c.Register("n", instance("web", fmt.Sprint(i)), api.HealthPassing, "")
		var err error
		for event := range e {
			err, _ = event.(error)
		}
		conformance.WantError(t, err, "503")
	}
}
