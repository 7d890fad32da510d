package consul

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/consul/api"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/internal/conformance"
	"github.com/confd/confd/internal/testserver"
	"github.com/confd/confd/memkv"
)

// openServices returns a backend with a long wait, so that no change hides behind a timeout.
func openServices(t *testing.T, c Config) services {
	b := services{open(t, c)}
	b.conn.wait = time.Hour
	return b
}

func instance(service, id string) api.AgentService { return api.AgentService{Service: service, ID: id} }

// keysOf returns the keys of bare instances on the node "n".
func keysOf(service string, ids ...string) values {
	all := values{}
	for _, id := range ids {
		root := "/" + service + "/" + id + "@n/"
		maps.Copy(all, values{root + "address": "127.0.0.9", root + "id": id, root + "node": "n"})
		maps.Copy(all, values{root + "datacenter": "dc1", root + "status": "passing", root + "weight": "1"})
	}
	return all
}

func TestMembers(t *testing.T) {
	t.Parallel()
	c := start(t)
	c.Register("n", instance("web", "a"), api.HealthWarning, "")
	c.Register("n", instance("web", "failing"), api.HealthCritical, "")
	c.Register("n", instance("down", "d"), api.HealthCritical, "")
	c.Register("n", instance("a:b", "c"), api.HealthPassing, "")
	c.Register("m", api.AgentService{
		Service: "web", ID: "../*@", Address: "2001:db8::1", Port: 80, Tags: []string{"z", "a", "z"}, Meta: values{"v": "2"},
	}, api.HealthPassing, "")
	warned := keysOf("web", "a")
	warned["/web/a@n/status"] = "warning"
	want := maps.Clone(warned)
	for key, value := range (values{
		"address": "2001:db8::1", "port": "80", "id": "../*@", "node": "m", "tags/0": "a", "tags/1": "z", "meta/v": "2",
		"datacenter": "dc1", "status": "passing", "weight": "1",
	}) {
		want["/web/..%2F%2A%40@m/"+key] = value
	}
	r := conformance.Read(t, openServices(t, at(c.Addr)), "/web", "/web/a@n", "/down", "/a%3Ab", "/a:b", "/wed", "/WEB")
	conformance.WantKeys(t, r[0], want)
	conformance.WantKeys(t, r[1], warned)
	conformance.WantKeys(t, r[2], values{})
	conformance.WantKeys(t, r[3], keysOf("a%3Ab", "c"))
	conformance.WantError(t, r[4].Err, "under /a%3Ab")
	conformance.WantError(t, r[5].Err, c.Addr, "no instance registered", "did you mean /web?")
	conformance.WantError(t, r[6].Err, "no instance registered")
}

func TestStatusAndWeight(t *testing.T) {
	t.Parallel()
	c := start(t)
	for node, checks := range map[string][]object{
		"bare":      nil,
		"warns":     {{"Name": "a", "ServiceID": "w", "Status": "warning"}, {"Name": "b", "Status": "passing"}},
		"node-down": {{"Name": "a", "ServiceID": "w", "Status": "warning"}, {"Name": "b", "Status": "critical"}},
		"odd":       {{"Name": "a", "ServiceID": "w", "Status": "unknown"}},
		"node-away": {{"Name": "a", "ServiceID": "w", "Status": "critical"}, {"Name": api.NodeMaint, "Status": "critical"}},
	} {
		register(t, c, object{"Node": node, "Address": "127.0.0.9", "Checks": checks, "Service": object{
			"Service": "web", "ID": "w", "Weights": object{"Passing": 10, "Warning": 3},
		}})
	}
	must(t, c.Client.Agent().ServiceRegister(&api.AgentServiceRegistration{Name: "web", ID: "w"}))
	must(t, c.Client.Agent().EnableServiceMaintenance("w", ""))
	healthy := values{"bare": "passing 10", "warns": "warning 3"}
	all := values{"node-down": "critical 0", "odd": "critical 0", "node-away": "maintenance 0", "test": "maintenance 0"}
	maps.Copy(all, healthy)
	for level, want := range map[string]values{"passing": {"bare": "passing 10"}, "warning": healthy, "": healthy, "any": all} {
		b := openServices(t, Config{Nodes: []string{c.Addr}, ServiceHealth: level})
		testserver.Eventually(t, func() error { // The agent tells the catalog in its own time.
			keys, got := maps.Collect(conformance.Read(t, b, "/web")[0].Keys.Prefixed("")), values{}
			for key, status := range keys {
				if member, ok := strings.CutSuffix(key, "/status"); ok {
					got[keys[member+"/node"]] = status + " " + keys[member+"/weight"]
				}
			}
			if !maps.Equal(got, want) {
				return fmt.Errorf("level %q gives %v, want %v", level, got, want)
			}
			return nil
		})
	}
	_, err := NewServices(Config{ServiceHealth: "critical"})
	conformance.WantError(t, err, "-service-health", "passing, warning or any")
}

// events passes on what a watch sees: a state, changes or an error.
type events chan any

func (e events) Replace(s backends.State) { e <- s }
func (e events) Apply(c []memkv.Change)   { e <- c }
func (e events) Fail(err error)           { e <- err }

func watch(t *testing.T, b services, prefixes ...string) events {
	ctx, cancel := context.WithTimeout(t.Context(), testserver.Patience)
	e := make(events, 1000)
	var running sync.WaitGroup
	running.Go(func() { e.Fail(b.Watch(ctx, prefixes, e)); close(e) })
	t.Cleanup(func() { cancel(); running.Wait() })
	return e
}

func next[T any](t *testing.T, e events) T {
	t.Helper()
	event := <-e
	got, ok := event.(T)
	if !ok {
		t.Fatalf("the watch saw %v, want a %T", event, got)
	}
	return got
}

func TestCheckOutputIsNoChange(t *testing.T) {
	t.Parallel()
	c := start(t)
	c.Register("n", instance("web", "a"), api.HealthPassing, "first")
	blocked := make(chan struct{}, 100)
	server := front(t, c, func(_ http.ResponseWriter, r *http.Request) bool {
		if r.URL.Query().Has("index") {
			blocked <- struct{}{}
		}
		return true
	})
	server.Start()
	e := watch(t, openServices(t, at(server.URL)), "/web")
	next[backends.State](t, e)
	for _, status := range []string{api.HealthPassing, api.HealthCritical} {
		select {
		case <-blocked: // The last reply has been dealt with.
		case event := <-e:
			t.Fatalf("the watch saw %v", event)
		}
		c.Register("n", instance("web", "a"), status, "now "+status)
	}
	if changes := next[[]memkv.Change](t, e); len(changes) != 6 || !changes[0].Deleted {
		t.Errorf("got %v, want the member's six keys deleted", changes)
	}
}

func TestServicesPastTheBlockingQueriesArePolled(t *testing.T) {
	t.Parallel()
	c := start(t)
	b := openServices(t, at(c.Addr))
	want := values{}
	var name string
	var prefixes []string
	for i := range maxBlocking + 2 {
		name = fmt.Sprintf("s%02d", i)
		c.Register("n", instance(name, name), api.HealthPassing, "")
		maps.Copy(want, keysOf(name, name))
		prefixes = append(prefixes, "/"+name)
	}
	f := conformance.Follow(t, b, scope(prefixes...))
	f.Await(want)
	c.Register("n", instance(name, "more"), api.HealthPassing, "")
	maps.Copy(want, keysOf(name, "more"))
	f.Await(want)
}

func TestServiceComesAndGoes(t *testing.T) {
	t.Parallel()
	c := start(t)
	e := watch(t, openServices(t, at(c.Addr)), "/web")
	conformance.WantError(t, next[backends.State](t, e).Failed["/web"], "no instance registered")
	c.Register("n", instance("web", "a"), api.HealthPassing, "")
	if state := next[backends.State](t, e); len(state.Failed) > 0 || len(state.Pairs) != 6 {
		t.Errorf("got %v, want one member", state)
	}
	c.Deregister("n", "a")
	if state := next[backends.State](t, e); len(state.Failed) > 0 || len(state.Pairs) > 0 {
		t.Errorf("got %v, want an empty group", state)
	}
}

func readService(t *testing.T, b services) backends.State {
	t.Helper()
	state, err := b.Read(t.Context(), []string{"/web"})
	must(t, err)
	return state
}

func wantUnknown(t *testing.T, err error) {
	t.Helper()
	conformance.WantError(t, err, "no instance registered", "allow_empty")
	if !errors.Is(err, backends.ErrUnknownGroup) {
		t.Errorf("got %v, want an unknown group", err)
	}
}

func TestPolledServiceScalesToZero(t *testing.T) {
	t.Parallel()
	c := start(t)
	b := openServices(t, at(c.Addr))
	c.Register("n", instance("web", "a"), api.HealthPassing, "")
	before := readService(t, b)
	c.Deregister("n", "a")
	for range 2 {
		if state := readService(t, b); len(state.Failed) > 0 || len(state.Pairs) > 0 || !state.History.Follows(before.History) {
			t.Errorf("got %+v after %+v, want an empty group", state, before.History)
		}
	}
	wantUnknown(t, readService(t, openServices(t, at(c.Addr))).Failed["/web"])
}

func TestLostServiceIsNoEmptyGroup(t *testing.T) {
	t.Parallel()
	c := start(t)
	churn := func(n int) {
		for i := range n {
			c.Register("n", instance("other", fmt.Sprint(i)), api.HealthPassing, "")
		}
	}
	for _, lose := range []func(){c.Backup(), c.Wipe} {
		b := openServices(t, at(c.Addr))
		churn(30)
		c.Register("n", instance("web", "a"), api.HealthPassing, "")
		before := readService(t, b)
		lose()
		after := readService(t, b)
		if wantUnknown(t, after.Failed["/web"]); after.History.Follows(before.History) {
			t.Errorf("%+v follows %+v", after.History, before.History)
		}
		conformance.WantError(t, conformance.Read(t, b, "/")[0].Err, "lost all services", "allow_empty")
		churn(60) // The index catches up.
		wantUnknown(t, readService(t, b).Failed["/web"])
		must(t, conformance.Read(t, b, "/")[0].Err)
	}
}

func TestWatchedServiceIsLostInARestore(t *testing.T) {
	t.Parallel()
	c := start(t)
	restore := c.Backup()
	c.Register("n", instance("web", "a"), api.HealthPassing, "")
	e := watch(t, services{open(t, at(c.Addr))}, "/web")
	next[backends.State](t, e)
	restore()
	wantUnknown(t, next[backends.State](t, e).Failed["/web"])
}

// The proxy stands in for a streaming view that has yet to fill.
func TestBlockingReplyIsOnlyAWakeUp(t *testing.T) {
	t.Parallel()
	c := start(t)
	c.Register("n", instance("web", "a"), api.HealthPassing, "")
	server := front(t, c, func(w http.ResponseWriter, r *http.Request) bool {
		if !r.URL.Query().Has("index") {
			return true
		}
		w.Header().Set("X-Consul-Index", "1")
		w.Header().Set("X-Consul-LastContact", "0")
		fmt.Fprint(w, `[{"Node": {"Node": "n"}, "Service": {"Service": "web", "ID": "stale"}}]`)
		c.Register("n", instance("web", "b"), api.HealthPassing, "")
		return false
	})
	server.Start()
	e := watch(t, openServices(t, at(server.URL)), "/web")
	next[backends.State](t, e)
	if changes := next[[]memkv.Change](t, e); len(changes) != 6 || changes[0].Key != "/web/b@n/address" {
		t.Errorf("got %v, want the six keys of b", changes)
	}
}

func TestServicesACL(t *testing.T) {
	t.Parallel()
	c := testserver.StartConsul(t, testserver.ConsulOptions{ACL: true})
	const service, nodes = "service \"web\" { policy = \"read\" }\n", "node_prefix \"\" { policy = \"read\" }\n"
	token, setRules := c.NewToken(service + nodes)
	c.Register("n", instance("web", "a"), api.HealthPassing, "")
	c.Register("n", instance("db", "b"), api.HealthPassing, "")
	with := func(token string) services { return services{open(t, Config{Nodes: []string{c.Addr}, Token: token})} }

	for _, r := range conformance.Read(t, with(""), "/web", "/") {
		conformance.WantError(t, r.Err, "-auth-token")
	}
	conformance.WantError(t, conformance.ReadError(t, with("s3cret")), "does not recognize the token")
	r := conformance.Read(t, with(token), "/web", "/db")
	conformance.WantKeys(t, r[0], keysOf("web", "a"))
	conformance.WantRefusal(t, r[1].Err, `permission denied for the service "db"`)

	e := watch(t, with(token), "/", "/web")
	next[backends.State](t, e)
	setRules(service)
	failed := next[backends.State](t, e).Failed
	conformance.WantRefusal(t, failed["/web"], "node_prefix")
	conformance.WantRefusal(t, failed["/"], "permission denied") // A later Consul also says that it hides "db".

	// A service that is hidden while the catalog moves on looks just like one that has left.
	setRules(service + nodes)
	b := with(token)
	readService(t, b)
	setRules(nodes)
	c.Register("n", instance("db", "c"), api.HealthPassing, "")
	err := readService(t, b).Failed["/web"]
	if conformance.WantRefusal(t, err, `the service "web"`); errors.Is(err, backends.ErrUnknownGroup) {
		t.Errorf("a denial is marked as an unknown group: %v", err)
	}
	setRules(service + nodes)
	c.Deregister("n", "a")
	must(t, readService(t, b).Failed["/web"])
}

// Only Consul 1.11 and later send this header, so a stand-in does.
func TestFilteredServicesFail(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range (values{"Index": "1", "LastContact": "0", "Results-Filtered-By-ACLs": "true"}) {
			w.Header().Set("X-Consul-"+name, value)
		}
		if r.URL.Path == "/v1/catalog/services" {
			fmt.Fprint(w, `{"web": []}`)
		} else {
			fmt.Fprint(w, `[{"Node": {"Node": "n"}, "Service": {"Service": "web", "ID": "a"}}]`)
		}
	}))
	defer server.Close()
	for _, r := range conformance.Read(t, openServices(t, at(server.URL)), "/", "/web") {
		conformance.WantError(t, r.Err, "permission denied")
	}
}
