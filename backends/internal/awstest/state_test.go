package awstest

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/testserver"
)

func mustRead(t *testing.T, b backends.Backend, prefixes ...string) backends.State {
	t.Helper()
	state, err := b.Read(t.Context(), prefixes)
	if err != nil {
		t.Fatal(err)
	}
	return state
}

// testState is about what a state says beside its pairs.
func testState(t *testing.T, service string, moto *testserver.Moto, f *front) {
	moto.PutAll(service, values{"/app/a": "1"})
	b := open(t, service)
	first := mustRead(t, b, "/app")
	if secret := first.Secret != nil && first.Secret("/app/a"); secret != (service != "dynamodb") {
		t.Errorf("the value is a secret: %t", secret)
	}
	moto.Delete(service, "/app/a")
	if !mustRead(t, open(t, service), "/app").History.Follows(first.History) {
		t.Error("a delete looks like a wipe")
	}
	for name, value := range (values{"AWS_REGION": "eu-west-1", "AWS_ACCOUNT_ID": "111111111111"}) {
		t.Run(name, func(t *testing.T) {
			if t.Setenv(name, value); service != "dynamodb" && mustRead(t, open(t, service), "/app").History.Follows(first.History) {
				t.Error("another store has the same history")
			}
		})
	}

	for code, want := range map[string]bool{
		"AccessDeniedException": true, "ExpiredTokenException": true, "UnrecognizedClientException": true, "InvalidSignatureException": true,
		"InvalidNextToken": false, "InternalServerError": false,
	} {
		f.set(func(string, string) string { return code })
		state, err := b.Read(t.Context(), []string{"/app"})
		if err = cmp.Or(err, state.Failed["/app"]); err == nil || errors.Is(err, backends.ErrRefused) != want {
			t.Errorf("%s gives %v; want a refusal: %t", code, err, want)
		}
	}
}

func testSSMSecrets(t *testing.T, moto *testserver.Moto, _ *front) {
	for _, kind := range []string{"String", "StringList", "SecureString"} {
		moto.Call("ssm", "PutParameter", map[string]any{"Name": "/app/" + kind, "Value": "1", "Type": kind})
	}
	for _, prefixes := range [][]string{{"/app"}, {"/app/SecureString", "/app/String"}} {
		state := mustRead(t, open(t, "ssm"), prefixes...)
		if !state.Secret("/app/SecureString") || state.Secret("/app/String") || state.Secret("/app/StringList") {
			t.Errorf("under %q, the secrets are not the SecureString alone", prefixes)
		}
	}
}

// iam allows calls such as "GetParameter /app/*", matching the path as it is spelled in the request.
func iam(rules ...string) func(operation, body string) string {
	return func(operation, body string) string {
		var in struct{ Name, Path string }
		_ = json.Unmarshal([]byte(body), &in) // without a path, the call is denied
		call := operation + " " + in.Name + in.Path
		for _, rule := range rules {
			if start, glob := strings.CutSuffix(rule, "*"); call == rule || glob && strings.HasPrefix(call, start) {
				return ""
			}
		}
		return "AccessDeniedException"
	}
}

func testSSMPolicy(t *testing.T, moto *testserver.Moto, f *front) {
	moto.PutAll("ssm", values{"/app/a": "1", "/token": "2", "/shut/a": "3", "/both": "4", "/both/a": "5", "/exact/a": "6"})
	f.set(iam("GetParametersByPath /app/*", "GetParameter /app/*", "GetParameter /token", "GetParameter /shut", "GetParametersByPath /exact"))
	b := open(t, "ssm")
	wantRead(t, b, map[string]values{"/app": {"/app/a": "1"}, "/token": {"/token": "2"}, "/exact": {"/exact/a": "6"}, "/shut": nil, "/": nil})
	wantRead(t, b, map[string]values{"/token": {"/token": "2"}, "/token/below": nil})
	f.calls.Store(0)
	if mustRead(t, b, "/app"); f.calls.Load() != 1 {
		t.Errorf("%d calls, although the path's spelling is known", f.calls.Load())
	}

	moto.Delete("ssm", "/app/a", "/token", "/exact/a")
	wantRead(t, b, map[string]values{"/app": {}, "/token": {}, "/exact": {}})
	wantRead(t, open(t, "ssm"), map[string]values{"/app": {}, "/exact": nil})

	// A right that is lost is no delete.
	moto.PutAll("ssm", values{"/token": "2"})
	f.set(iam("GetParametersByPath /*", "GetParameter /*"))
	wantRead(t, b, map[string]values{"/both": {"/both/a": "5"}, "/token": {"/token": "2"}})
	f.set(iam("GetParameter /both", "GetParametersByPath /token"))
	wantRead(t, b, map[string]values{"/both": nil, "/token": nil})
}
