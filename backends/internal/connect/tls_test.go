package connect

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/confd/confd/internal/testserver"
)

func write(t *testing.T, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file.pem")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestBadFilesNameTheFlag(t *testing.T) {
	ca := testserver.NewCA(t)
	one, other := ca.Issue("one"), ca.Issue("other")
	missing, junk := filepath.Join(t.TempDir(), "missing.pem"), write(t, []byte("s3cret"))
	locked := write(t, pem.EncodeToMemory(&pem.Block{Type: "ENCRYPTED PRIVATE KEY", Bytes: []byte("x")}))
	for _, c := range []struct {
		files      TLSFiles
		path, want string
	}{
		{TLSFiles{CA: missing}, missing, "check -client-ca-keys"},
		{TLSFiles{CA: t.TempDir()}, "", "check -client-ca-keys"},
		{TLSFiles{CA: junk}, junk, "no PEM certificate; give -client-ca-keys"},
		{TLSFiles{Cert: one.CertFile}, "", "-client-cert and -client-key go together"},
		{TLSFiles{Key: one.KeyFile}, "", "-client-cert and -client-key go together"},
		{TLSFiles{Cert: missing, Key: one.KeyFile}, missing, "check -client-cert"},
		{TLSFiles{Cert: one.CertFile, Key: missing}, missing, "check -client-key"},
		{TLSFiles{Cert: one.KeyFile, Key: one.CertFile}, one.KeyFile, "no PEM certificate; check -client-cert"},
		{TLSFiles{Cert: one.CertFile, Key: other.KeyFile}, other.KeyFile, "check -client-key"},
		{TLSFiles{Cert: one.CertFile, Key: junk}, junk, "check -client-key"},
		{TLSFiles{Cert: one.CertFile, Key: locked}, locked, "passphrase"},
	} {
		_, err := c.files.Config()
		if err == nil || !strings.HasPrefix(err.Error(), c.path) || !strings.Contains(err.Error(), c.want) ||
			strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%+v gave %v, want %q about %q", c.files, err, c.want, c.path)
		}
	}
}

func TestFilesSavedOnWindows(t *testing.T) {
	resave := func(path string) string {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return write(t, append([]byte("\ufeff"), bytes.ReplaceAll(data, []byte("\n"), []byte("\r\n"))...))
	}
	ca := testserver.NewCA(t)
	cert := ca.Issue("confd")
	config, err := TLSFiles{CA: resave(ca.File), Cert: resave(cert.CertFile), Key: resave(cert.KeyFile)}.Config()
	if err != nil {
		t.Fatal(err)
	}
	pair, err := config.GetClientCertificate(nil)
	if err == nil {
		_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: config.RootCAs})
	}
	if err != nil {
		t.Error(err)
	}
}

func TestExplainTLS(t *testing.T) {
	err := explainTLS(x509.CertificateInvalidError{Reason: x509.Expired, Detail: "current time 12:34"})
	if err == nil || !strings.Contains(err.Error(), "expired") || strings.Contains(err.Error(), "12:34") {
		t.Errorf("an expired certificate is explained as %v", err)
	}
	if err := explainTLS(io.EOF); err != nil {
		t.Errorf("an error that is not about TLS is explained as %v", err)
	}
}
