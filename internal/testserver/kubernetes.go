package testserver

import (
	"bytes"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Kubernetes is an API server with RBAC on, and no node or controller. Its Process is the one started last.
type Kubernetes struct {
	*Process
	Addr string
	CA   *CA
	// Admin is a token with every right.
	Admin string

	t      testing.TB
	etcd   *Etcd
	args   []string
	client *http.Client
}

// StartKubernetes starts a server on an etcd of its own, and waits until it serves. Flags are added to its command line.
func StartKubernetes(t testing.TB, flags ...string) *Kubernetes {
	t.Helper()
	Program(t, "kube-apiserver")
	k := &Kubernetes{t: t, etcd: StartEtcd(t, EtcdOptions{}), Addr: Addr(t), CA: NewCA(t), Admin: rand.Text()}
	secure := k.CA.Config("")
	secure.Certificates = nil
	k.client = &http.Client{Timeout: Patience, Transport: &http.Transport{TLSClientConfig: secure, MaxIdleConnsPerHost: 16}}
	t.Cleanup(k.client.CloseIdleConnections)
	der, err := x509.MarshalECPrivateKey(newKey(t))
	check(t, err)
	signer, tokens, cert := writePEM(t, "signer.pem", "EC PRIVATE KEY", der), filepath.Join(t.TempDir(), "tokens.csv"), k.CA.Issue("kubernetes")
	check(t, os.WriteFile(tokens, []byte(k.Admin+",admin,1,system:masters\n"), 0o600))
	host, port, _ := net.SplitHostPort(k.Addr)
	k.args = append([]string{
		"--etcd-servers=" + k.etcd.URL, "--bind-address=" + host, "--secure-port=" + port, "--cert-dir=" + t.TempDir(),
		"--tls-cert-file=" + cert.CertFile, "--tls-private-key-file=" + cert.KeyFile,
		// It refuses to advertise loopback. With no reconciler, nothing uses this address, which is reserved for documentation.
		"--advertise-address=192.0.2.1", "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/24",
		"--token-auth-file=" + tokens, "--authorization-mode=RBAC", "--service-account-issuer=https://kubernetes.test",
		"--service-account-key-file=" + signer, "--service-account-signing-key-file=" + signer,
	}, flags...)
	k.Start()
	return k
}

// Start starts a server that was stopped or killed, and waits until it serves.
func (k *Kubernetes) Start() {
	k.t.Helper()
	k.Process = Start(k.t, Program(k.t, "kube-apiserver"), k.args...)
	k.Await(func() error { return k.Call(http.MethodGet, "/readyz", nil, nil) })
}

// while does something to etcd with the server down, as a restore must: its caches would outlive the data.
func (k *Kubernetes) while(act func()) {
	k.t.Helper()
	k.Kill()
	act()
	k.Start()
}

// Restart kills the server and starts it with its data.
func (k *Kubernetes) Restart() { k.while(func() {}) }

// Wipe restarts it with no data.
func (k *Kubernetes) Wipe() { k.while(k.etcd.Wipe) }

// Backup saves its data. Calling restore, once, restarts it from that.
func (k *Kubernetes) Backup() (restore func()) {
	var restoreEtcd func()
	k.while(func() { restoreEtcd = k.etcd.Backup() })
	return func() { k.while(restoreEtcd) }
}

// Call makes a request with every right. A body that is text is sent as YAML, and any other as JSON.
func (k *Kubernetes) Call(method, path string, body, result any) error {
	text, kind := []byte(nil), "application/json"
	if yaml, ok := body.(string); ok {
		text, kind = []byte(yaml), "application/yaml"
	} else if body != nil {
		text, _ = json.Marshal(body) // plain data
	}
	req, err := http.NewRequest(method, "https://"+k.Addr+path, bytes.NewReader(text))
	if err != nil {
		return err
	}
	if method == http.MethodPatch {
		kind = "application/merge-patch+json"
	}
	req.Header = http.Header{"Authorization": {"Bearer " + k.Admin}, "Content-Type": {kind}}
	resp, err := k.client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	switch text, err = io.ReadAll(resp.Body); {
	case err != nil:
		return err
	case resp.StatusCode == http.StatusNotFound:
		return fmt.Errorf("%s %s: %w", method, path, os.ErrNotExist)
	case resp.StatusCode/100 != 2:
		return fmt.Errorf("%s %s: %s: %s", method, path, resp.Status, text)
	case result != nil:
		return json.Unmarshal(text, result)
	}
	return nil
}

// Namespace makes a new one for a test.
func (k *Kubernetes) Namespace(t testing.TB) *Namespace {
	t.Helper()
	n := &Namespace{Server: k, Name: strings.ToLower("n" + rand.Text()[:10]), t: t}
	n.Create()
	return n
}
