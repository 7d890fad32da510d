package awsconn

import (
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"

	"github.com/confd/confd/internal/testserver"
)

func TestASilentEndpointMeetsADeadline(t *testing.T) {
	proxy := testserver.NewProxy(t, testserver.Addr(t))
	proxy.BlackHole()
	testserver.SetAWSEnv(t, "http://"+proxy.Addr)
	conn, err := Open("Secrets Manager", "", nil)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	conn.timeout = 200 * time.Millisecond
	_, err = Call(t.Context(), conn, secretsmanager.NewFromConfig(conn.Config).ListSecrets, &secretsmanager.ListSecretsInput{})
	if err == nil || !strings.Contains(err.Error(), "no answer from "+proxy.Addr) {
		t.Errorf("got %v", err)
	}
}
