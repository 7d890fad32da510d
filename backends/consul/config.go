package consul

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strconv"
	"strings"
	"unicode"

	"github.com/hashicorp/consul/api"

	"github.com/confd/confd/backends/internal/connect"
)

var store = &connect.Store{
	Name: "Consul", Port: "8500", Plain: "http", Secure: "https", Web: true,
	BadPath:   func(path string) bool { return strings.Contains(path, "/v1/kv") },
	Variables: []string{api.HTTPAddrEnvName},
	Forms:     "write HOST:PORT, https://HOST:PORT or unix://PATH", WithoutTLS: "check -node, -scheme and CONSUL_HTTP_SSL",
}

// configure fills b from c and the environment, and tries each file once.
func (b *backend) configure(c Config) error {
	b.log, b.datacenter = cmp.Or(c.Log, slog.New(slog.DiscardHandler)), c.Datacenter
	if err := b.configureLogin(c); err != nil {
		return err
	}
	wantTLS, err := b.configureTLS(c)
	if err != nil {
		return err
	}
	if b.worstMember, err = parseHealth(c.ServiceHealth); err != nil {
		return err
	}
	if b.nodes, err = store.ParseAll(c.Nodes, wantTLS); err != nil {
		return err
	}
	// As for Consul's own tools, the scheme's setting beats http://. As in the original confd, the TLS flags do not.
	for i, n := range b.nodes {
		b.nodes[i].TLS = n.TLS || wantTLS && !n.Socket()
	}
	if c.CAFile != "" || c.CertFile != "" || c.Insecure {
		connect.WarnOfPlain(b.log, b.nodes)
	}
	return nil
}

func (b *backend) configureLogin(c Config) error {
	b.token = connect.Credential{Text: c.Token, File: c.TokenFile, Flag: "-auth-token-file"}
	if !b.token.Given() {
		b.token = connect.Credential{
			Text: os.Getenv(api.HTTPTokenEnvName), File: os.Getenv(api.HTTPTokenFileEnvName), Flag: api.HTTPTokenFileEnvName,
		}
	}
	b.username, b.password = c.Username, connect.Credential{Text: c.Password, File: c.PasswordFile, Flag: "-password-file"}
	if b.username == "" {
		if b.password.Given() {
			b.log.Warn("The password is ignored without -username; if it is an ACL token, give it to -auth-token")
		}
		b.password.File = ""
		b.username, b.password.Text, _ = strings.Cut(os.Getenv(api.HTTPAuthEnvName), ":")
	}
	if _, err := b.password.Read(); err != nil {
		return err
	}
	_, err := b.readToken()
	return err
}

func (b *backend) readToken() (string, error) {
	token, err := b.token.Read()
	if token = strings.TrimSpace(token); strings.ContainsFunc(token, unicode.IsControl) {
		return "", errors.New("the Consul token is not one line of text; check -auth-token or -auth-token-file")
	}
	return token, err
}

// configureTLS reports whether every node is to use TLS.
func (b *backend) configureTLS(c Config) (bool, error) {
	https, err := connect.HTTPS(c.Scheme)
	if err != nil {
		return false, err
	}
	ssl, err := boolVariable(api.HTTPSSLEnvName, false)
	if err != nil {
		return false, err
	}
	verify, err := boolVariable(api.HTTPSSLVerifyEnvName, true)
	if err != nil {
		return false, err
	}
	b.files = connect.TLSFiles{
		CA:       cmp.Or(c.CAFile, os.Getenv(api.HTTPCAFile)),
		Cert:     cmp.Or(c.CertFile, os.Getenv(api.HTTPClientCert)),
		Key:      cmp.Or(c.KeyFile, os.Getenv(api.HTTPClientKey)),
		Insecure: c.Insecure || !verify,
	}
	b.caPath, b.serverName = os.Getenv(api.HTTPCAPath), os.Getenv(api.HTTPTLSServerName)
	if host, _, err := net.SplitHostPort(b.serverName); err == nil {
		b.serverName = host
	}
	_, err = b.tlsConfig()
	return ssl || https, err
}

func (b *backend) tlsConfig() (*tls.Config, error) {
	config, err := b.files.Config()
	if err != nil {
		return nil, err
	}
	config.ServerName = b.serverName
	if b.files.CA == "" && b.caPath != "" {
		folder, err := api.SetupTLSConfig(&api.TLSConfig{CAPath: b.caPath})
		if err != nil {
			return nil, fmt.Errorf("%s: %w; check %s", b.caPath, err, api.HTTPCAPath)
		}
		config.RootCAs = folder.RootCAs
	}
	return config, nil
}

func boolVariable(name string, unset bool) (bool, error) {
	text := os.Getenv(name)
	if text == "" {
		return unset, nil
	}
	value, err := strconv.ParseBool(text)
	if err != nil {
		return false, fmt.Errorf("%s is %q; use true or false", name, text)
	}
	return value, nil
}
