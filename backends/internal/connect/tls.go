package connect

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"

	"github.com/confd/confd/internal/textfile"
)

// TLSFiles names PEM files. Without CA the system's authorities are trusted.
type TLSFiles struct {
	CA, Cert, Key string
	// Insecure accepts any server.
	Insecure bool
}

// Config reads the files. Call it once at the start, to report bad ones early,
// and again for each connection, so that renewed certificates take effect.
// The caller sets ServerName. An error names the flag to change.
func (f TLSFiles) Config() (*tls.Config, error) {
	config := &tls.Config{InsecureSkipVerify: f.Insecure}
	if f.CA != "" {
		text, err := read("-client-ca-keys", f.CA)
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("%s: holds no PEM certificate; give -client-ca-keys the certificate of the server's CA", f.CA)
		}
	}
	if f.Cert != "" || f.Key != "" {
		pair, err := f.pair()
		if err != nil {
			return nil, err
		}
		// Unlike Certificates, this is sent whichever CAs the server asks for.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return pair, nil }
	}
	return config, nil
}

func (f TLSFiles) pair() (*tls.Certificate, error) {
	if f.Cert == "" || f.Key == "" {
		return nil, errors.New("-client-cert and -client-key go together; give both or neither")
	}
	cert, err := read("-client-cert", f.Cert)
	if err != nil {
		return nil, err
	}
	key, err := read("-client-key", f.Key)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	switch {
	case err == nil:
		return &pair, nil
	case !x509.NewCertPool().AppendCertsFromPEM(cert):
		return nil, fmt.Errorf("%s: holds no PEM certificate; check -client-cert", f.Cert)
	case bytes.Contains(key, []byte("ENCRYPTED")):
		return nil, fmt.Errorf("%s: the key has a passphrase; give -client-key a copy without one", f.Key)
	default:
		return nil, fmt.Errorf("%s: is not the PEM private key of %s; check -client-key", f.Key, f.Cert)
	}
}

func read(flag, path string) ([]byte, error) {
	data, err := textfile.Read(path)
	if err != nil {
		if pathErr, ok := errors.AsType[*os.PathError](err); ok {
			err = pathErr.Err
		}
		return nil, fmt.Errorf("%s: %w; check %s", path, err, flag)
	}
	return data, nil
}
