package awsconn_test

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"

	"github.com/confd/confd/backends/internal/awsconn"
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

func TestASilentEndpointMeetsADeadline(t *testing.T) {
	proxy := testserver.NewProxy(t, testserver.Addr(t))
	proxy.BlackHole()
	testserver.SetAWSEnv(t, "http://"+proxy.Addr)
	conn, err := awsconn.Open("Secrets Manager", "", nil)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	conn.SetTimeout(200 * time.Millisecond)
	_, err = awsconn.Call(t.Context(), conn, secretsmanager.NewFromConfig(conn.Config).ListSecrets, &secretsmanager.ListSecretsInput{})
	wantError(t, err, "no answer from", proxy.Addr)
}
