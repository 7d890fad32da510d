package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/testserver"
)

const twoNetworks = `"b": [{"addr": "fd00::9", "OS-EXT-IPS:type": "fixed"}], "a": [
	{"addr": "fd00::1", "OS-EXT-IPS:type": "fixed"}, {"addr": "10.0.0.10", "OS-EXT-IPS:type": "fixed"},
	{"addr": "10.0.0.9", "OS-EXT-IPS:type": "fixed"}, {"addr": "10.0.0.1", "OS-EXT-IPS:type": "floating"}]`

// shop has a group "web" with one good server, deeper than Heat's default limit of 5, and a server beside it.
func shop(t *testing.T) *standIn {
	s := startCloud(t)
	s.Lock()
	defer s.Unlock()
	web := s.nest("shop", "web")
	deep := web
	for range 7 {
		deep = s.nest(deep, "0")
	}
	s.add(deep, "good", "CREATE_COMPLETE", "ACTIVE", twoNetworks)
	s.add(s.nest(web, "é 1"), "off", "CREATE_COMPLETE", "SHUTOFF", twoNetworks)
	s.add(web, "leaving", "DELETE_IN_PROGRESS", "ACTIVE", twoNetworks)
	s.add(web, "gone", "CREATE_COMPLETE", "", "")
	s.add(web, "", "INIT_COMPLETE", "", "")
	s.add("shop", "db", "CREATE_COMPLETE", "ACTIVE", `"a": [{"addr": "10.0.0.2"}]`)
	s.nest("shop", "empty")
	return s
}

func keys(t *testing.T, prefixes ...string) (map[string]string, error) {
	ctx, cancel := context.WithTimeout(t.Context(), testserver.Patience)
	defer cancel()
	return heat().Keys(ctx, prefixes)
}

func wantAddresses(t *testing.T, prefix string, want map[string]string) {
	t.Helper()
	got, err := keys(t, prefix)
	maps.DeleteFunc(got, func(key, _ string) bool { return !strings.HasSuffix(key, "/address") })
	if err != nil || !maps.Equal(got, want) {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
}

func TestMembers(t *testing.T) {
	shop(t)
	const at = "/shop:web/good/"
	want := map[string]string{at + "address": "10.0.0.9", at + "public_address": "10.0.0.1", at + "ipv6_address": "fd00::1", at + "name": "vm", at + "zone": "nova"}
	if got, err := keys(t, "/shop:web", "/shop:empty"); err != nil || !maps.Equal(got, want) {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
	wantAddresses(t, "/shop", map[string]string{"/shop/good/address": "10.0.0.9", "/shop/db/address": "10.0.0.2"})
	t.Setenv("CONFD_NETWORK", "b")
	wantAddresses(t, "/shop:web:0", map[string]string{"/shop:web:0/good/address": "fd00::9"})
}

const oneAddress = `"a": [{"addr": "10.0.0.2"}]`

func TestTypesThatTheRegistryMaps(t *testing.T) {
	s := startCloud(t)
	s.Lock()
	web := s.nest("shop", "web")
	s.add(web, "scaled", "CREATE_COMPLETE", "ACTIVE", oneAddress).Type = "OS::Heat::ScaledResource"
	s.add(web, "alias", "CREATE_COMPLETE", "ACTIVE", oneAddress).Type = "OS::Shop::Server"
	s.add(web, "volume", "CREATE_COMPLETE", "", "").Type = "Shop::Disk"
	s.add(web, "port", "CREATE_COMPLETE", "", "").Type = "OS::Neutron::Port"
	s.faults["/servers/port"] = []fault{{400, "Nova need not be asked"}}
	s.Unlock()
	wantAddresses(t, "/shop:web", map[string]string{"/shop:web/scaled/address": "10.0.0.2", "/shop:web/alias/address": "10.0.0.2"})
}

func TestAServerIsReplaced(t *testing.T) {
	for _, c := range []struct {
		old, next, nova string
		noEvents        bool
		want            string
	}{
		{"CREATE_COMPLETE", "CREATE_IN_PROGRESS", "BUILD", false, "old"},
		{"CREATE_COMPLETE", "CREATE_IN_PROGRESS", "BUILD", true, "old"},
		{"CREATE_COMPLETE", "CREATE_FAILED", "ERROR", false, "old"},
		{"CREATE_COMPLETE", "CREATE_IN_PROGRESS", "ACTIVE", false, "old new"},
		{"CREATE_COMPLETE", "CREATE_COMPLETE", "ACTIVE", false, "old new"},
		{"DELETE_IN_PROGRESS", "CREATE_COMPLETE", "ACTIVE", false, "new"},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			s := startCloud(t)
			s.Lock()
			web := s.nest("shop", "web")
			s.stacks["shop"][0].Status = "UPDATE_IN_PROGRESS"
			s.add(web, "old", c.old, "ACTIVE", oneAddress).Name = "0"
			s.add(web, "new", c.next, c.nova, oneAddress).Name = "0"
			if c.noEvents {
				s.faults["/shop-web-id/events"] = []fault{{403, ""}}
			}
			s.Unlock()
			want := map[string]string{}
			for id := range strings.FieldsSeq(c.want) {
				want["/shop:web/"+id+"/address"] = "10.0.0.2"
			}
			wantAddresses(t, "/shop:web", want)
		})
	}
}

func TestPassingFaults(t *testing.T) {
	s := shop(t)
	s.Lock()
	s.faults = map[string][]fault{"/tokens": {{503, ""}}, "/good": {{429, ""}}, "/shop-web-é 1-id/resources": {{404, noStack}}}
	s.Unlock()
	wantAddresses(t, "/shop:web", map[string]string{"/shop:web/good/address": "10.0.0.9"})
}

func TestPassword(t *testing.T) {
	s := shop(t)
	setenv(t, "OS_APPLICATION_CREDENTIAL_ID= OS_APPLICATION_CREDENTIAL_SECRET= OS_USERNAME=u OS_PASSWORD=s3cret "+
		"OS_USER_DOMAIN_NAME=staff OS_PROJECT_NAME=p OS_PROJECT_DOMAIN_ID=d")
	wantAddresses(t, "/shop:empty", nil)
	s.Lock()
	defer s.Unlock()
	const want = `{"auth":{"identity":{"methods":["password"],"password":{"user":{"domain":{"name":"staff"},"name":"u","password":"s3cret"}}},` +
		`"scope":{"project":{"domain":{"id":"d"},"name":"p"}}}}`
	if s.login != want {
		t.Errorf("Keystone got %s, want %s", s.login, want)
	}
}

func TestFailuresAreNotEmptyGroups(t *testing.T) {
	for want, c := range map[string]struct {
		group, env, path string
		fault            fault
	}{
		`no stack "what? #"`:            {group: "what? #"},
		`"wbe"; it has ["empty" "web"]`: {group: "shop:wbe"},
		"write it as STACK":             {group: "shop:"},
		`to one of ["a" "b"]`:           {group: "shop:web", env: "CONFD_NETWORK=c"},
		"check the credentials":         {group: "shop", env: "OS_APPLICATION_CREDENTIAL_SECRET=s3cret2"},
		"check OS_CACERT":               {group: "shop", env: "OS_CACERT="},
		"OS_AUTH_URL is not set":        {group: "shop", env: "OS_AUTH_URL="},
		"catalog has no orchestration":  {group: "shop", env: "CONFD_REGION=three"},
		"Nova answered HTTP 404":        {"shop", "", "/good", fault{404, "s3cret"}},
		"is not from Nova; check the compute endpoint in the catalog": {"shop", "", "/good", fault{200, "{}"}},
		"Nova shows no address": {"shop", "", "/good", fault{200, `{"server": {"status": "ACTIVE"}}`}},
		"is not from Heat; check the orchestration endpoint in the catalog": {"shop", "", "/shop-web-id/resources", fault{200, "{}"}},
		"a role that may read": {"shop", "", "/shop-web-id/resources", fault{403, "s3cret"}},
	} {
		t.Run(want, func(t *testing.T) {
			s := shop(t)
			if setenv(t, c.env); c.path != "" {
				s.Lock()
				s.faults[c.path] = []fault{c.fault}
				s.Unlock()
			}
			_, err := keys(t, "/"+c.group)
			if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
				t.Errorf("got error %v", err)
			}
			if refused := errors.Is(err, backends.ErrRefused); refused != (want == "check the credentials" || c.fault.status == 403) {
				t.Errorf("it is a refusal: %t", refused)
			}
		})
	}
}
