package connect

import (
	"fmt"
	"strings"
	"testing"
)

var (
	bare = &Store{Name: "Bare", Port: "1", BadPath: func(path string) bool { return path != "" }}
	rpc  = &Store{Name: "RPC", Port: "2", Plain: "http", Secure: "https", SocketTLS: true}
	web  = &Store{Name: "Web", Port: "3", Plain: "http", Secure: "https", Web: true, Variables: []string{"WEB_AGENT", "WEB_ADDR"}, WithoutTLS: "drop TLS"}
)

func TestParseAll(t *testing.T) {
	for _, c := range []struct {
		store      *Store
		secure     bool
		list, want string
	}{
		{bare, false, "", "[127.0.0.1:1]"},
		{bare, false, " a, [::1]:9 a:1/,:9", "[a:1 [::1]:9 127.0.0.1:9]"},
		{rpc, false, "HTTPS://a/v2/keys unix://@abstract unixs:///s", "[https://a:2 unix://@abstract unixs:///s]"},
		{rpc, true, "a http://b unix:///s", "[https://a:2 http://b:2 unixs:///s]"},
		{web, true, "a http://b https://c:9/under/ unix:///s", "[https://a:3 http://b https://c:9/under unix:///s]"},
	} {
		if got, err := c.store.ParseAll([]string{c.list}, c.secure); fmt.Sprint(got) != c.want || err != nil {
			t.Errorf("%s: %q gives %s, %v; want %s", c.store.Name, c.list, got, err, c.want)
		}
	}
}

func TestBadAddresses(t *testing.T) {
	for store, lists := range map[*Store][]string{
		bare: {"a:b", "a:0", "a:65536", "a:", "a/path", "http://a", "unix:///s", "://a"},
		web:  {"http://", "unix://", "unixs:///s", "ftp://a", "a#b", "http://me:s3cret,x@a", "a?token=s3cret"},
	} {
		for _, list := range lists {
			_, err := store.ParseAll([]string{list}, false)
			if err == nil || !strings.HasPrefix(err.Error(), "-node ") || strings.Contains(err.Error(), "s3cret") {
				t.Errorf("%s: %q gives %v, want an error that names -node and no secret", store.Name, list, err)
			}
		}
	}
}

func TestVariablesStandInForTheFlag(t *testing.T) {
	t.Setenv("WEB_AGENT", "")
	t.Setenv("WEB_ADDR", "a:b")
	if _, err := web.ParseAll(nil, false); !strings.HasPrefix(fmt.Sprint(err), `WEB_ADDR "a:b"`) {
		t.Errorf("got %v, want an error that names the variable", err)
	}
	t.Setenv("WEB_AGENT", "agent")
	for flag, want := range map[string]string{"": "[http://agent:3]", "flag": "[http://flag:3]"} {
		if got, err := web.ParseAll([]string{flag}, false); fmt.Sprint(got) != want {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
}
