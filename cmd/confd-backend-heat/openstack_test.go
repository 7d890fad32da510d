package main

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/confd/confd/internal/testserver"
)

// standIn is as much of Keystone, Heat and Nova as the plugin uses.
type standIn struct {
	sync.Mutex
	url     string
	stacks  map[string][]resource // by name; a stack's ID is its name and "-id"
	servers map[string]string
	faults  map[string][]fault // by the end of a path; each is served once
	login   string
}

type fault struct {
	status int
	body   string
}

const noStack = `{"code": 404, "error": {"type": "EntityNotFound", "message": "The Stack could not be found."}}`

func startCloud(t *testing.T) *standIn {
	s := &standIn{stacks: map[string][]resource{}, servers: map[string]string{}, faults: map[string][]fault{}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v3/auth/tokens", s.token)
	mux.HandleFunc("GET /heat/v1/p/stacks/{name}/resources", s.resources)
	mux.HandleFunc("GET /heat/v1/p/stacks/{name}/{id}/resources", s.resources)
	mux.HandleFunc("GET /heat/v1/p/stacks/{name}/events", s.events)
	mux.HandleFunc("GET /heat/v1/p/stacks/{name}/{id}/events", s.events)
	mux.HandleFunc("GET /nova/v2.1/servers/{id}", s.server)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.Lock()
		defer s.Unlock()
		for end, faults := range s.faults {
			if strings.HasSuffix(r.URL.Path, end) && len(faults) > 0 {
				s.faults[end] = faults[1:]
				reply(w, faults[0].status, faults[0].body)
				return
			}
		}
		if r.Method == http.MethodGet && r.Header.Get("X-Auth-Token") != "token" {
			reply(w, http.StatusUnauthorized, "{}")
			return
		}
		mux.ServeHTTP(w, r)
	}))
	ca := testserver.NewCA(t)
	server.TLS = ca.Config("openstack")
	server.TLS.ClientAuth = tls.NoClientCert
	s.url = "https://" + server.Listener.Addr().String()
	server.StartTLS()
	t.Cleanup(server.Close)
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OS_") || strings.HasPrefix(name, "CONFD_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("OS_CACERT", ca.File)
	setenv(t, "OS_AUTH_URL="+s.url+" OS_INTERFACE=internal OS_REGION_NAME=two "+
		"OS_APPLICATION_CREDENTIAL_ID=app OS_APPLICATION_CREDENTIAL_SECRET=s3cret")
	return s
}

func setenv(t *testing.T, variables string) {
	for variable := range strings.FieldsSeq(variables) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}

func reply(w http.ResponseWriter, status int, body string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprint(w, body)
}

func (s *standIn) token(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	if s.login = string(body); !json.Valid(body) || !strings.Contains(s.login, `"s3cret"`) {
		reply(w, http.StatusUnauthorized, s.login)
		return
	}
	service := func(kind, path string) string {
		return fmt.Sprintf(`{"type": %q, "endpoints": [{"interface": "internal", "region": "one", "url": "%[2]s/wrong"},
			{"interface": "public", "region": "two", "url": "%[2]s/wrong"}, {"interface": "internal", "region": "two", "url": "%[2]s%[3]s"}]}`, kind, s.url, path)
	}
	w.Header().Set("X-Subject-Token", "token")
	reply(w, http.StatusCreated, `{"token": {"catalog": [`+service("orchestration", "/heat/v1/p")+","+service("compute", "/nova/v2.1")+`]}}`)
}

func (s *standIn) resources(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	switch list, ok := s.stacks[name]; {
	case ok && r.PathValue("id") == "":
		http.Redirect(w, r, "/heat/v1/p/stacks/"+name+"/"+name+"-id/resources?"+r.URL.RawQuery, http.StatusFound)
	case ok && r.PathValue("id") == name+"-id":
		// Like Heat, it filters first, and then keeps the last resource of each name.
		query, byName := r.URL.Query(), map[string]resource{}
		for _, r := range list {
			if ids := query["physical_resource_id"]; strings.HasSuffix(r.Status, query.Get("status")) && (ids == nil || slices.Contains(ids, r.ID)) {
				byName[r.Name] = r
			}
		}
		text, _ := json.Marshal(slices.AppendSeq([]resource{}, maps.Values(byName)))
		reply(w, http.StatusOK, `{"resources": `+string(text)+`}`)
	default:
		reply(w, http.StatusNotFound, noStack)
	}
}

func (s *standIn) events(w http.ResponseWriter, r *http.Request) {
	events := []string{`{"physical_resource_id": "deleted-long-ago"}`}
	for _, r := range s.stacks[r.PathValue("name")] {
		events = append(events, fmt.Sprintf(`{"physical_resource_id": %q}`, r.ID))
	}
	reply(w, http.StatusOK, `{"events": [`+strings.Join(events, ",")+`]}`)
}

func (s *standIn) server(w http.ResponseWriter, r *http.Request) {
	if server, ok := s.servers[r.PathValue("id")]; ok {
		reply(w, http.StatusOK, server)
	} else {
		reply(w, http.StatusNotFound, `{"itemNotFound": {"code": 404, "message": "Instance could not be found."}}`)
	}
}

// nest makes the resource name of parent a nested stack, and returns that stack's name.
func (s *standIn) nest(parent, name string) string {
	child := parent + "-" + name
	s.stacks[child] = nil
	link := fmt.Sprintf("http://127.0.0.1:1/v1/p/stacks/%[1]s/%[1]s-id", url.PathEscape(child))
	s.stacks[parent] = append(s.stacks[parent], resource{
		Name: name, Type: "OS::Heat::ResourceGroup", Status: "CREATE_COMPLETE", ID: child + "-id",
		Links: []struct{ Href, Rel string }{{"/a/b", "self"}, {link, "nested"}},
	})
	return child
}

// add puts a server in a stack and, unless it has no status, in Nova. It returns its resource.
func (s *standIn) add(stack, id, heatStatus, status, addresses string) *resource {
	s.stacks[stack] = append(s.stacks[stack], resource{Name: "server" + id, Type: "OS::Nova::Server", Status: heatStatus, ID: id})
	if status != "" {
		s.servers[id] = fmt.Sprintf(`{"server": {"name": "vm", "status": %q, "OS-EXT-AZ:availability_zone": "nova", "addresses": {%s}}}`, status, addresses)
	}
	return &s.stacks[stack][len(s.stacks[stack])-1]
}
