package awstest

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/confd/confd/internal/testserver"
)

func TestBadSettings(t *testing.T) {
	empty := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
	web, untrusted := httptest.NewServer(empty), httptest.NewTLSServer(empty)
	defer web.Close()
	defer untrusted.Close()
	dead := testserver.Addr(t)
	for i, c := range []struct {
		endpoint, unset string
		want            []string
	}{
		{"http://" + dead, "", []string{dead, "connection refused", "AWS_ENDPOINT_URL"}},
		{web.URL, "", []string{"not from AWS", "AWS_ENDPOINT_URL"}},
		{untrusted.URL, "", []string{"x509", "AWS_CA_BUNDLE"}},
		{web.URL, "AWS_ACCESS_KEY_ID", []string{"no working credentials", "AWS_PROFILE"}},
	} {
		testserver.SetAWSEnv(t, c.endpoint)
		if c.unset != "" {
			t.Setenv(c.unset, "")
		}
		wantError(t, readError(t, open(t, services[i%len(services)])), c.want...)
	}
	t.Setenv("AWS_REGION", "")
	_, err := newBackend("ssm", nil)
	wantError(t, err, "SSM", "-region")
}
