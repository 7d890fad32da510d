package redis

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"net"
	"slices"
)

// tlsConfig returns the settings for n. Sentinels and clusters give out addresses, while certificates
// hold names, so a server that another has named may also show a certificate for the host of a -node.
func (b *backend) tlsConfig(n node) (*tls.Config, error) {
	config, err := b.files.Config()
	if err != nil || !n.referred || config.InsecureSkipVerify {
		return config, err
	}
	own, _, _ := net.SplitHostPort(n.Addr)
	hosts := []string{cmp.Or(own, "localhost")}
	for _, n := range b.nodes {
		if host, _, err := net.SplitHostPort(n.Addr); err == nil {
			hosts = append(hosts, host)
		}
	}
	// crypto/tls can check only one name, so its check is replaced.
	config.InsecureSkipVerify = true
	config.VerifyConnection = func(state tls.ConnectionState) error {
		leaf := state.PeerCertificates[0]
		held := slices.IndexFunc(hosts, func(host string) bool { return leaf.VerifyHostname(host) == nil })
		options := x509.VerifyOptions{DNSName: hosts[max(0, held)], Roots: config.RootCAs, Intermediates: x509.NewCertPool()}
		for _, cert := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(cert)
		}
		if _, err := leaf.Verify(options); err != nil {
			return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
		}
		return nil
	}
	return config, nil
}
