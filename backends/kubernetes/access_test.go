package kubernetes

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/confd/confd/backends/internal/conformance"
	"github.com/confd/confd/internal/testserver"
)

func write(t *testing.T, file, text string) string {
	must(t, os.WriteFile(file, []byte(text), 0o600))
	return file
}

func read(t *testing.T, file string) string {
	text, err := os.ReadFile(file)
	must(t, err)
	return string(text)
}

func testResourceNames(s space) {
	s.PutData(secrets, "db", "k", "1")
	s.PutData(secrets, "other", "k", "s3cret")
	b := s.open(rule{Verbs: "list watch", Resources: secrets, Names: "db"})
	r := conformance.Read(s.t, b, "/secrets/db", "/secrets/other", "/secrets", "/services/web", "/")
	conformance.WantKeys(s.t, r[0], values{"/secrets/db/k": "1"})
	for i, want := range []string{`list secrets named "other" in the namespace "` + s.Name, "list secrets in", "list endpointslices in", "list configmaps in"} {
		conformance.WantRefusal(s.t, r[i+1].Err, want, `add the verb "list"`)
	}
	f := conformance.Follow(s.t, b, scopes("/secrets/db", "/secrets")...)
	f.Await(values{"/secrets/db/k": "1"})
	s.PutData(secrets, "db", "k", "2")
	f.Await(values{"/secrets/db/k": "2"})
}

func testDenial(s space) {
	s.PutData(configMaps, "app", "k", "1")
	s.PutData(secrets, "db", "k", "2")
	account := s.Account(rule{Verbs: "list watch", Resources: configMaps}, rule{Verbs: "list", Resources: secrets})
	b := open(s.t, Config{Kubeconfig: s.Kubeconfig(s.Server.Addr, s.Token(account))})
	w := watch(s.t, b, "/configmaps", "/secrets/db")
	if failed := w.nextState().Failed; len(failed) != 1 {
		s.t.Errorf("these have failed: %v", failed)
	} else {
		conformance.WantRefusal(s.t, failed["/secrets/db"], `add the verb "watch" on "secrets"`)
	}
	f := conformance.Follow(s.t, b, scopes("/configmaps", "/secrets/db")...)
	f.Await(values{"/configmaps/app/k": "1"})
	s.Grant(account, rule{Verbs: "watch", Resources: secrets})
	f.Await(values{"/configmaps/app/k": "1"}, values{"/secrets/db/k": "2"})
}

// testPod also has the token rotated.
func testPod(s space) {
	s.PutData(configMaps, "app", "k", "1")
	proxy, dir, account := testserver.NewProxy(s.t, s.Server.Addr), s.t.TempDir(), s.Account(readAll)
	host, port, _ := net.SplitHostPort(proxy.Addr)
	write(s.t, filepath.Join(dir, "ca.crt"), read(s.t, s.Server.CA.File))
	write(s.t, filepath.Join(dir, "namespace"), s.Name)
	token := write(s.t, filepath.Join(dir, "token"), s.Token(account))
	pod := Pod{host, port, dir}
	b, idle := open(s.t, Config{Pod: pod}), open(s.t, Config{Pod: pod})
	f := conformance.Follow(s.t, b, scopes("/configmaps")...)
	f.Await(values{"/configmaps/app/k": "1"})
	_, err := open(s.t, Config{Pod: pod, Namespace: "other"}).Get(s.t.Context(), recordKey)
	conformance.WantRefusal(s.t, err, `in the namespace "other"`)

	s.Delete("serviceaccounts", account)
	testserver.Eventually(s.t, func() error {
		if _, err = b.Read(s.t.Context(), []string{"/configmaps"}); err == nil {
			return fmt.Errorf("the token of %s still works", account)
		}
		return nil
	})
	conformance.WantRefusal(s.t, err, "the credentials were refused")
	proxy.Cut()
	proxy.Mend()
	s.PutData(configMaps, "app", "k", "2")
	write(s.t, token, s.Token(s.Account(readAll)))
	// One that still holds the old token does not fail even once.
	conformance.WantKeys(s.t, conformance.Read(s.t, idle, "/configmaps")[0], values{"/configmaps/app/k": "2"})
	f.Await(values{"/configmaps/app/k": "2"})
}

func testKubeconfigs(s space) {
	s.PutData(configMaps, "app", "k", "1")
	proxy := testserver.NewProxy(s.t, s.Server.Addr)
	first := write(s.t, filepath.Join(s.t.TempDir(), "first"), "current-context: test")
	list := strings.Join([]string{first + ".absent", first, s.config(proxy.Addr, readAll).Kubeconfig}, string(filepath.ListSeparator))
	b := open(s.t, Config{Kubeconfigs: list, Pod: Pod{"127.0.0.1", "1", s.t.TempDir()}})
	conformance.WantKeys(s.t, conformance.Read(s.t, b, "/configmaps")[0], values{"/configmaps/app/k": "1"})
	// The failure has the files read again.
	write(s.t, first, "current-context: elsewhere")
	proxy.Cut()
	_, err := b.Read(s.t.Context(), []string{"/configmaps"})
	conformance.WantError(s.t, err, "the connection was lost")
	proxy.Mend()
	conformance.WantKeys(s.t, conformance.Read(s.t, b, "/configmaps")[0], values{"/configmaps/app/k": "1"})
}

func testExecPlugin(s space) {
	s.PutData(configMaps, "app", "k", "1")
	with := func(script string) *backend {
		program, file := filepath.Join(s.t.TempDir(), "plugin"), s.Kubeconfig(s.Server.Addr, "TOKEN")
		testserver.WriteProgram(s.t, program, "#!/bin/sh\n"+script)
		plugin := fmt.Sprintf("exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: IfAvailable, command: %q}", program)
		return open(s.t, Config{Kubeconfig: write(s.t, file, strings.Replace(read(s.t, file), "token: TOKEN", plugin, 1))})
	}
	b := with(fmt.Sprintf(`echo '{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":%q}}'`, s.Token(s.Account(readAll))))
	conformance.WantKeys(s.t, conformance.Read(s.t, b, "/configmaps")[0], values{"/configmaps/app/k": "1"})
	for script, want := range map[string]string{"exit 3": "exit code 3", `while [ -e "$0" ]; do sleep 0.2; done`: "no answer", `echo '{"status":{"token":"s3cret"}}'`: "exec plugin"} {
		_, err := with(script).Read(s.t.Context(), []string{"/configmaps"})
		conformance.WantError(s.t, err, want)
	}
}

func testUntrusted(s space) {
	file := s.Kubeconfig(s.Server.Addr, "s3cret")
	write(s.t, file, strings.Replace(read(s.t, file), s.Server.CA.File, testserver.NewCA(s.t).File, 1))
	_, err := open(s.t, Config{Kubeconfig: file}).Read(s.t.Context(), []string{"/"})
	conformance.WantError(s.t, err, "kubernetes at https://"+s.Server.Addr, "TLS verification failed", "certificate-authority")
}

func TestBadSettings(t *testing.T) {
	dir := t.TempDir()
	file := func(name, text string) string { return write(t, filepath.Join(dir, name), text) }
	good := file("good", `{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: "https://127.0.0.1:1"}}]}`)
	for want, c := range map[string]Config{
		"needs -kubeconfig or KUBECONFIG":         {},
		"automountServiceAccountToken":            {Pod: Pod{"127.0.0.1", "1", dir}},
		"-kubeconfig: ":                           {Kubeconfig: filepath.Join(dir, "absent")},
		"KUBECONFIG: there is no current":         {Kubeconfigs: filepath.Join(dir, "absent"), Pod: Pod{"127.0.0.1", "1", dir}},
		"is not a valid kubeconfig":               {Kubeconfig: file("bad", "users: [{{token: s3cret}: 1}]")},
		`the context "gone"`:                      {Kubeconfig: file("lost", "current-context: gone")},
		"check -namespace":                        {Kubeconfig: good, Namespace: "../other"},
		"-selector is not a valid label selector": {Kubeconfig: good, Selector: "a b"},
	} {
		_, err := New(c)
		conformance.WantError(t, err, want)
	}
}
