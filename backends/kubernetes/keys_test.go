package kubernetes

import (
	"errors"
	"maps"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/internal/conformance"
)

func scopes(keys ...string) (all []backends.Scope) {
	for _, key := range keys {
		all = append(all, backends.Scope{Keys: []string{key}})
	}
	return all
}

func testData(s space) {
	note := fields{"annotations": values{"note": "s3cret"}}
	s.Put(configMaps, "app.v1", fields{"metadata": note, "data": values{".env": "YQ==", "empty": ""}, "binaryData": fields{"blob": []byte("\x00\xff")}})
	s.Put(secrets, "db", fields{"metadata": note, "data": fields{"password": []byte("\xfe\n")}})
	s.PutEndpoints("web", "10.0.0.1")
	want := values{
		"/configmaps/app.v1/.env": "YQ==", "/configmaps/app.v1/empty": "", "/configmaps/app.v1/blob": "\x00\xff", "/secrets/db/password": "\xfe\n",
		"/services/web/10.0.0.1/address": "10.0.0.1", "/services/web/10.0.0.1/port": "8080", "/services/web/10.0.0.1/ports/http": "8080",
	}
	b := s.open(readAll)
	r := conformance.Read(s.t, b, "/", "/secrets/db/password", "/configmaps/absent")
	conformance.WantKeys(s.t, r[0], want)
	conformance.WantKeys(s.t, r[1], values{"/secrets/db/password": "\xfe\n"})
	conformance.WantKeys(s.t, r[2], values{})
	for key := range want {
		if r[0].Secret(key) != (key == "/secrets/db/password") {
			s.t.Errorf("%s is secret: %t", key, r[0].Secret(key))
		}
	}
	f := conformance.Follow(s.t, b, scopes("/")...)
	f.Await(want)
	s.Delete(configMaps, "app.v1")
	s.Delete(endpointSlices, "web-1")
	s.PutData(secrets, "db", "password", "next")
	f.Await(values{"/secrets/db/password": "next"})
}

func ofService(name string) fields { return fields{"labels": values{serviceLabel: name}} }

func testMembers(s space) {
	pod := func(name, address string, more fields) fields {
		e := fields{"addresses": []string{address}, "targetRef": values{"kind": "Pod", "name": name}}
		maps.Copy(e, more)
		return e
	}
	put := func(name, family string, ports []fields, endpoints ...fields) {
		s.Put(endpointSlices, name, fields{"metadata": ofService("web"), "addressType": family, "ports": ports, "endpoints": endpoints})
	}
	ports, one := []fields{{"name": "http", "port": 80}, {"name": "admin", "port": 9}}, pod("one", "10.0.0.1", fields{"nodeName": "n1", "zone": "z1"})
	put("a", "IPv6", ports[:1], pod("one", "fd00::1", nil), fields{"addresses": []string{"fd00::9"}})
	put("b", "IPv4", ports, one, pod("unready", "10.0.0.2", fields{"conditions": fields{"ready": false}}))
	put("c", "IPv4", []fields{{"port": 81}}, one, pod("three", "10.0.0.3", fields{"conditions": fields{"ready": true}}))
	s.Put(endpointSlices, "of-nothing", fields{"addressType": "IPv4", "endpoints": []fields{one}})
	three := values{"/three/address": "10.0.0.3", "/three/port": "81"}
	want := values{
		"/one/address": "10.0.0.1", "/one/port": "80", "/one/ports/http": "80", "/one/ports/admin": "9", "/one/node": "n1", "/one/zone": "z1",
		"/fd00%3A%3A9/address": "fd00::9", "/fd00%3A%3A9/port": "80", "/fd00%3A%3A9/ports/http": "80",
	}
	maps.Copy(want, three)
	b, web := s.open(readAll), backends.Scope{Prefix: "/services/web", Keys: []string{"/"}}
	named, all := conformance.Follow(s.t, b, web), conformance.Follow(s.t, b, web, backends.Scope{Prefix: "/services", Keys: []string{"/"}})
	named.Await(want)
	all.Await(want)

	// A member stays for as long as one slice has it.
	s.Delete(endpointSlices, "a")
	s.Delete(endpointSlices, "b")
	want = values{"/one/address": "10.0.0.1", "/one/port": "81", "/one/node": "n1", "/one/zone": "z1"}
	maps.Copy(want, three)
	named.Await(want)
	s.Put(endpointSlices, "c", fields{"metadata": ofService("other")})
	moved := values{}
	for key, value := range want {
		moved["/other"+key] = value
	}
	named.Await(values{})
	all.Await(values{}, moved)
}

func testUnknownService(s space) {
	b := s.open(readAll)
	r := conformance.Read(s.t, b, "/services/web", "/services")
	if conformance.WantError(s.t, r[0].Err, `no EndpointSlice of a Service "web"`); !errors.Is(r[0].Err, backends.ErrUnknownGroup) {
		s.t.Errorf("got %v, want an unknown group", r[0].Err)
	}
	conformance.WantKeys(s.t, r[1], values{})
	f := conformance.Follow(s.t, b, scopes("/services", "/services/web")...)
	f.Await(values{})
	s.PutEndpoints("web")
	f.Await(values{}, values{})
	s.Delete(endpointSlices, "web-1")
	conformance.WantKeys(s.t, conformance.Read(s.t, b, "/services/web")[0], values{})
}

func testSelector(s space) {
	label := func(name string, value any) {
		s.Put(configMaps, name, fields{"metadata": fields{"labels": fields{"board": value}}, "data": values{"k": name}})
	}
	label("a", "yes")
	label("b", "no")
	s.PutData(secrets, "unlabelled", "k", "1")
	s.PutEndpoints("unlabelled", "10.0.0.1")
	config := s.config(s.Server.Addr, readAll)
	config.Selector = "board in (yes, too)"
	f := conformance.Follow(s.t, open(s.t, config), scopes("/")...)
	f.Await(values{"/configmaps/a/k": "a"})
	label("b", "too")
	label("a", nil)
	f.Await(values{"/configmaps/b/k": "b"})
}

func testOtherKeys(s space) {
	r := conformance.Read(s.t, s.open(readAll), "/myapp", "/configmaps/a,metadata.name!=b", "/services/Web", "/secrets")
	for i, want := range []string{"begin with /configmaps", "can have the name", "can have the name"} {
		if conformance.WantError(s.t, r[i].Err, want); !errors.Is(r[i].Err, backends.ErrOutOfRange) {
			s.t.Errorf("got %v, want it out of range", r[i].Err)
		}
	}
	conformance.WantKeys(s.t, r[3], values{})
}
