package testserver

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// CA is a certificate authority made for one test.
type CA struct {
	// File holds its certificate.
	File string

	t    testing.TB
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

// Cert is the files of a certificate and of its key.
type Cert struct{ CertFile, KeyFile string }

// NewCA returns an authority unrelated to any other.
func NewCA(t testing.TB) *CA {
	t.Helper()
	ca := &CA{t: t, key: newKey(t), cert: newTemplate("test CA " + rand.Text())}
	ca.cert.IsCA, ca.cert.BasicConstraintsValid, ca.cert.KeyUsage = true, true, x509.KeyUsageCertSign
	ca.File = ca.sign(ca.cert, ca.key)
	return ca
}

// Issue returns a certificate with this common name, good for a client and for
// a server at the hosts or, if none is given, at 127.0.0.1 but not at "localhost".
func (ca *CA) Issue(name string, hosts ...string) Cert {
	ca.t.Helper()
	key, cert := newKey(ca.t), newTemplate(name)
	if cert.DNSNames = hosts; len(hosts) == 0 {
		cert.IPAddresses = []net.IP{net.IPv4(127, 0, 0, 1)}
	}
	cert.KeyUsage = x509.KeyUsageDigitalSignature
	cert.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	check(ca.t, err)
	return Cert{CertFile: ca.sign(cert, key), KeyFile: writePEM(ca.t, "key.pem", "PRIVATE KEY", der)}
}

// Config returns settings for a client or a server that trusts ca and shows a new certificate for name.
func (ca *CA) Config(name string) *tls.Config {
	ca.t.Helper()
	files := ca.Issue(name)
	cert, err := tls.LoadX509KeyPair(files.CertFile, files.KeyFile)
	check(ca.t, err)
	text, err := os.ReadFile(ca.File)
	check(ca.t, err)
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(text)
	return &tls.Config{RootCAs: pool, ClientCAs: pool, Certificates: []tls.Certificate{cert}}
}

func (ca *CA) sign(cert *x509.Certificate, key *ecdsa.PrivateKey) string {
	ca.t.Helper()
	der, err := x509.CreateCertificate(rand.Reader, cert, ca.cert, key.Public(), ca.key)
	check(ca.t, err)
	return writePEM(ca.t, "cert.pem", "CERTIFICATE", der)
}

func newTemplate(name string) *x509.Certificate {
	now := time.Now()
	return &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotBefore: now.Add(-time.Hour), NotAfter: now.Add(24 * time.Hour)}
}

func newKey(t testing.TB) *ecdsa.PrivateKey {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	return key
}

func writePEM(t testing.TB, name, kind string, der []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	check(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
	return path
}
