package imds

import (
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/internal/conformance"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	conformance.Run(t, func(t *testing.T) conformance.Store {
		s, b := start(t, nil)
		return conformance.Store{
			Backend: b, Many: 300,
			Put: func(v values) { s.with(func() { maps.Copy(s.items, v) }) },
			Delete: func(keys ...string) {
				for _, key := range keys {
					s.with(func() { delete(s.items, key) })
				}
			},
			Break: func() func() {
				s.fail(func(*http.Request) int { return http.StatusServiceUnavailable })
				return func() { s.fail(nil) }
			},
		}
	})
}

func TestTreeHasNoCredentials(t *testing.T) {
	want := values{
		"/iam/info": "{}", "/public-keys/0/openssh-key": "ssh-ed25519 AAAA\n", "/tags/instance/a=b": "c",
		"/network/interfaces/macs/02:80:7f:ef:4c:e0/local-ipv4s": "10.0.0.1\n10.0.0.2",
	}
	s, b := start(t, want)
	s.with(func() {
		s.items["/iam/security-credentials/role"] = "s3cret"
		s.items["/identity-credentials/ec2/security-credentials/ec2-instance"] = "s3cret"
		s.items["/../user-data"] = "s3cret"
	})
	maps.Copy(want, values{"/instance-id": "i-0abc", "/public-keys/0/name": "my=key", document: `{"region": "eu-west-1"}`})
	conformance.WantKeys(t, conformance.Read(t, b, "/")[0], want)
	for _, r := range conformance.Read(t, b, "/iam/security-credentials", "iam//security-credentials/role/", "/IAM/Security-Credentials",
		"/x/../identity-credentials/ec2", "/user-data", "/../user-data") {
		conformance.WantError(t, r.Err, "never reads credentials")
	}
	for _, r := range conformance.Read(t, b, "/iam/%73ecurity-credentials/role", "/iam%2Fsecurity-credentials", "/iam/security-credentials?",
		"/iam/security-credentials ", "/latest/user-data", "/dynamic/instance-identity/pkcs7") {
		conformance.WantKeys(t, r, values{})
	}
	if gets := s.gets(); strings.Contains(gets, "redentials") || strings.Contains(gets, "user-data") || strings.Contains(gets, "..") {
		t.Errorf("it asked for %s", gets)
	}
}

func TestOnlyWhatIsNeededIsFetched(t *testing.T) {
	s, b := start(t, values{"/placement/region": "eu", "/placement/host-id": "h", "/mac": "m"})
	conformance.WantKeys(t, conformance.Read(t, b, "/placement/region", "/absent/x")[0], values{"/placement/region": "eu"})
	if got, want := s.gets(), "/ /placement/ /placement/region"; got != want {
		t.Errorf("it asked for %s, want %s", got, want)
	}
}

// answer fails the first requests for paths that end in suffix.
func answer(suffix string, status, times int) func(*http.Request) int {
	return func(r *http.Request) int {
		if !strings.HasSuffix(r.URL.Path, suffix) || times == 0 {
			return 0
		}
		times--
		return status
	}
}

const always = -1

func TestPassingFaults(t *testing.T) {
	both := values{"/app/a": "1", "/app/b": "2"}
	s, b := start(t, both)
	for _, status := range []int{401, 404, 429, 503} {
		s.fail(answer("/app/b", status, 1))
		conformance.WantKeys(t, conformance.Read(t, b, "/app")[0], both)
	}
	s.fail(answer("/app/b", 404, always))
	conformance.WantKeys(t, conformance.Read(t, b, "/app")[0], values{"/app/a": "1"})
}

func TestLastingFaults(t *testing.T) {
	s, b := start(t, values{"/app/a": "1"})
	for _, c := range []struct {
		suffix string
		status int
		want   string
	}{
		{"/token", 403, "turn on"}, {"/token", 404, "IMDSv1 is never used"}, {"/token", 200, "no IMDSv2 token"}, {"/token", 503, "503"},
		{"/meta-data/", 404, "not EC2's"}, {"/meta-data/", 200, "not EC2's"},
		{"/app/a", 401, "refuses the tokens"}, {"/app/a", 429, "throttling"}, {"/app/", 500, "500"}, {"/app/a", 302, "302"},
	} {
		s.fail(answer(c.suffix, c.status, always))
		err := conformance.ReadError(t, open(t, s.URL)) // which has no token yet
		if conformance.WantError(t, err, s.URL, c.want); errors.Is(err, backends.ErrRefused) != (c.status == 401 || c.status == 403) {
			t.Errorf("HTTP %d is a refusal: %t", c.status, errors.Is(err, backends.ErrRefused))
		}
		if gets := s.gets(); c.suffix == "/token" && gets != "" {
			t.Errorf("without a token it asked for %s", gets)
		}
	}
	s.fail(nil)
	s.with(func() { s.items["/app/a"] = strings.Repeat("x", maxBody+1) })
	conformance.WantError(t, conformance.ReadError(t, b), "1 MiB")
	s.with(func() { s.items = values{"/instance-id": "i", strings.Repeat("/app", 20): "1"} })
	conformance.WantError(t, conformance.ReadError(t, b), "16 levels")
}

func TestHopLimit(t *testing.T) {
	t.Parallel()
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	defer silent.Close()
	b := open(t, silent.URL)
	b.sender.timeout = 2 * time.Second
	conformance.WantError(t, conformance.ReadError(t, b), "--http-put-response-hop-limit 2")
}

// TestEndpoint compares text, and makes no backend.
func TestEndpoint(t *testing.T) {
	for _, c := range []struct{ given, variable, mode, want string }{
		{"", "", "", "http://169.254.169.254"}, {"", "", "IPv6", "http://[fd00:ec2::254]"}, {"", "", "six", ""},
		{"", "http://127.0.0.1:1/", "IPv6", "http://127.0.0.1:1"}, {"127.0.0.1:2", "http://127.0.0.1:1", "", "http://127.0.0.1:2"},
		{"http://127.0.0.1/latest/user-data", "", "", ""}, {"u:s3cret@127.0.0.1", "", "", ""}, {"ftp://127.0.0.1", "", "", ""},
	} {
		t.Setenv(endpointVariable, c.variable)
		t.Setenv(modeVariable, c.mode)
		got, err := chooseEndpoint(c.given)
		if got != c.want {
			t.Errorf("%+v gives %q and error %v", c, got, err)
		}
		if c.want == "" {
			conformance.WantError(t, err, endpointVariable)
		}
	}
}
