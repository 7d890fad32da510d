// The three AWS backends are tested here together, to share one moto and one test binary.
package awstest

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/dynamodb"
	"github.com/confd/confd/backends/secretsmanager"
	"github.com/confd/confd/backends/ssm"
	"github.com/confd/confd/internal/testserver"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type values = map[string]string

var services = []string{"ssm", "dynamodb", "secretsmanager"}

func newBackend(service string, log *slog.Logger) (backends.Backend, error) {
	switch service {
	case "ssm":
		return ssm.New(ssm.Config{Log: log})
	case "dynamodb":
		return dynamodb.New(dynamodb.Config{Table: testserver.MotoTable, Log: log})
	}
	return secretsmanager.New(secretsmanager.Config{Log: log})
}

func open(t *testing.T, service string) backends.Backend {
	t.Helper()
	b, err := newBackend(service, slog.New(slog.NewTextHandler(t.Output(), nil)))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { b.Close() })
	return b
}

// front stands before moto, which neither throttles nor denies, and gives AWS's errors for it.
type front struct {
	// refuse returns the error code for a request, or "".
	refuse atomic.Pointer[func(operation, body string) string]
	calls  atomic.Int64
}

func (f *front) set(refuse func(operation, body string) string) { f.refuse.Store(&refuse) }

func allow(string, string) string { return "" }

func newFront(t *testing.T, moto *testserver.Moto) *front {
	target, _ := url.Parse(moto.URL)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport = &http.Transport{DisableKeepAlives: true}
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	f := &front{}
	f.set(allow)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		f.calls.Add(1)
		_, operation, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
		code := (*f.refuse.Load())(operation, string(body))
		if code == "" {
			proxy.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/x-amz-json-1.1")
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, `{"__type": %q, "message": "Refused."}`, code)
	}))
	t.Cleanup(server.Close)
	testserver.SetAWSEnv(t, server.URL)
	return f
}

// wantRead reads the prefixes together. A nil want means that the prefix fails.
func wantRead(t *testing.T, b backends.Backend, want map[string]values) {
	t.Helper()
	var scopes []backends.Scope
	for prefix := range want {
		scopes = append(scopes, backends.Scope{Keys: []string{prefix}})
	}
	readings, err := backends.NewFeed(b, slog.New(slog.DiscardHandler)).Read(t.Context(), scopes)
	if err != nil {
		t.Fatal(err)
	}
	for i, r := range readings {
		prefix := scopes[i].Keys[0]
		if got := maps.Collect(r.Keys.Prefixed("")); r.Loaded != (want[prefix] != nil) || !maps.Equal(got, want[prefix]) {
			t.Errorf("%s shows %.200q (error %v), want %.200q", prefix, fmt.Sprint(got), r.Err, fmt.Sprint(want[prefix]))
		}
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want an error with %q", err, part)
		}
	}
}

func readError(t *testing.T, b backends.Backend) error {
	_, err := b.Read(t.Context(), []string{"/app"})
	return err
}
