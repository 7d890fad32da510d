package awstest

import (
	"bytes"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/confd/confd/backends/dynamodb"
	"github.com/confd/confd/backends/internal/conformance"
	"github.com/confd/confd/internal/testserver"
)

func TestOnMoto(t *testing.T) {
	server := testserver.StartMoto(t)
	run := func(name string, test func(*testing.T, *testserver.Moto, *front)) {
		t.Run(name, func(t *testing.T) {
			moto := server.Reset(t)
			test(t, moto, newFront(t, moto))
		})
	}
	for _, service := range services {
		t.Run(service+" conformance", func(t *testing.T) {
			conformance.Run(t, func(t *testing.T) conformance.Store {
				moto := server.Reset(t)
				f := newFront(t, moto)
				return conformance.Store{
					Backend: open(t, service), NoEmptyValues: service != "dynamodb", Many: 110,
					Put:    func(v values) { moto.PutAll(service, v) },
					Delete: func(keys ...string) { moto.Delete(service, keys...) },
					Break: func() func() {
						f.set(func(string, string) string { return "InternalServerError" })
						return func() { f.set(allow) }
					},
				}
			})
		})
		run(service+" throttled", func(t *testing.T, moto *testserver.Moto, f *front) {
			moto.PutAll(service, values{"/app/a": "1"})
			var refused atomic.Int64
			f.set(func(string, string) string {
				if refused.Add(1) <= 4 { // more than the SDK's own tries
					return "ThrottlingException"
				}
				return ""
			})
			wantRead(t, open(t, service), map[string]values{"/app": {"/app/a": "1"}})
		})
		run(service+" state", func(t *testing.T, moto *testserver.Moto, f *front) { testState(t, service, moto, f) })
		run(service+" denied", func(t *testing.T, moto *testserver.Moto, f *front) {
			moto.PutAll(service, values{"/app/open/a": "1", "/app/shut": "1"})
			f.set(func(_, body string) string {
				if strings.Contains(body, `app/shut"`) || strings.Contains(body, `app/shut/"`) || strings.Contains(body, `"/app/"`) && service == "ssm" ||
					strings.Contains(body, `"/app"`) && service != "secretsmanager" {
					return "AccessDeniedException"
				}
				return ""
			})
			wantRead(t, open(t, service), map[string]values{"/app": nil, "/app/shut": nil, "/app/open": {"/app/open/a": "1"}})
			f.set(func(string, string) string { return "UnrecognizedClientException" })
			wantError(t, readError(t, open(t, service)), "us-east-1", "AWS_ACCESS_KEY_ID")
		})
	}
	run("ssm", testSSM)
	run("ssm with a narrow policy", testSSMPolicy)
	run("ssm secrets", testSSMSecrets)
	run("dynamodb", testDynamoDB)
	run("secretsmanager", testSecretsManager)
}

func testSSM(t *testing.T, moto *testserver.Moto, f *front) {
	moto.PutAll("ssm", values{"/app": "hidden", "/app/a": "1", "/apple": "2", "top": "3"})
	b := open(t, "ssm")
	wantRead(t, b, map[string]values{"/app": {"/app/a": "1"}, "/apple": {"/apple": "2"}})
	f.calls.Store(0)
	wantRead(t, b, map[string]values{"/": {"/app": "hidden", "/app/a": "1", "/apple": "2", "/top": "3"}, "/app": {"/app/a": "1"}})
	if n := f.calls.Load(); n != 1 {
		t.Errorf("%d calls for overlapping prefixes", n)
	}

	// A failure on a later page is no shorter list.
	for i := range 12 {
		moto.PutAll("ssm", values{fmt.Sprint("/app/k", i): "1"})
	}
	f.set(func(_, body string) string {
		if strings.Contains(body, "NextToken") {
			return "InvalidNextToken"
		}
		return ""
	})
	wantError(t, readError(t, b), "InvalidNextToken")

	// A wrong region only looks empty.
	f.set(allow)
	t.Setenv("AWS_REGION", "eu-west-1")
	var log bytes.Buffer
	elsewhere, _ := newBackend("ssm", slog.New(slog.NewTextHandler(&log, nil)))
	defer elsewhere.Close()
	wantRead(t, elsewhere, map[string]values{"/app": {}})
	if !strings.Contains(log.String(), "eu-west-1 has none of the keys") {
		t.Errorf("the log is %q", &log)
	}
}

func testDynamoDB(t *testing.T, moto *testserver.Moto, f *front) {
	big := values{}
	for i := range 5 {
		big[fmt.Sprint("/big/", i)] = strings.Repeat("x", 300_000) // a page is 1 MB
	}
	moto.PutAll("dynamodb", big)
	moto.PutAll("dynamodb", values{"/app": "item", "/app/a": "hidden", "/db/a": "1", "/dbx": "2"})
	moto.Call("dynamodb", "PutItem", map[string]any{"TableName": testserver.MotoTable, "Item": map[string]any{
		"key": map[string]any{"S": "/db/number"}, "value": map[string]any{"N": "1"},
	}})
	var scans atomic.Int64
	f.set(func(operation, _ string) string {
		if operation == "Scan" {
			scans.Add(1)
		}
		return ""
	})
	wantRead(t, open(t, "dynamodb"), map[string]values{"/app": {"/app": "item"}, "/db": {"/db/a": "1", "/dbx": "2"}, "/big": big})
	if n := scans.Load(); n != 2 {
		t.Errorf("%d scan calls, want one scan of two pages", n)
	}
	b, _ := dynamodb.New(dynamodb.Config{Table: "absent"})
	defer b.Close()
	wantError(t, readError(t, b), "DynamoDB", `"absent"`, "-table")
}

func testSecretsManager(t *testing.T, moto *testserver.Moto, f *front) {
	const db = "\ufeff" + `{"host": "h", "port": 5432, "id": 12345678901234567890, "tls": {"on": true}, "to": ["a"], "none": null, "user": "field"}`
	for name, text := range (values{"app/db": db, "/app/db/user": "secret", "app/cut": `{"a": 1} x`, "apple": "1", "app/going": "1"}) {
		moto.Call("secretsmanager", "CreateSecret", map[string]any{"Name": name, "SecretString": text})
	}
	moto.Call("secretsmanager", "DeleteSecret", map[string]any{"SecretId": "app/going"})
	fields := values{
		"/app/db": db, "/app/db/host": "h", "/app/db/port": "5432", "/app/db/id": "12345678901234567890",
		"/app/db/tls/on": "true", "/app/db/to/0": "a", "/app/db/user": "secret",
	}
	b := open(t, "secretsmanager")
	wantRead(t, b, map[string]values{"/app/db": fields, "/app/cut": {"/app/cut": `{"a": 1} x`}, "/app/going": {}})
	wantRead(t, b, map[string]values{"/app/db/host": {"/app/db/host": "h"}})

	f.set(func(operation, _ string) string {
		if operation == "ListSecrets" {
			return "AccessDeniedException"
		}
		return ""
	})
	wantRead(t, open(t, "secretsmanager"), map[string]values{"/apple": {"/apple": "1"}, "/app": nil})
	wantRead(t, b, map[string]values{"/app/db": nil}) // it has seen that there is more below

	// A secret that the list lacks so far exists if it fails to decrypt.
	f.set(func(operation, _ string) string {
		if operation == "GetSecretValue" {
			return "DecryptionFailure"
		}
		return ""
	})
	wantRead(t, b, map[string]values{"/fresh": nil})
}
