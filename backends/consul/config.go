package consul

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/hashicorp/consul/api"

	"github.com/confd/confd/backends/internal/connect"
)

// node is the address of one agent. The scheme "unix" has only a path.
type node struct{ scheme, host, path string }

func (n node) String() string { return n.scheme + "://" + n.host + n.path }

func (n node) hostname() string {
	if n.scheme == "unix" {
		return "localhost"
	}
	return (&url.URL{Host: n.host}).Hostname()
}

func (n node) local() bool {
	return n.hostname() == "localhost" || net.ParseIP(n.hostname()).IsLoopback()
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
	if err := b.configureNodes(c.Nodes, wantTLS); err != nil {
		return err
	}
	// As in the original confd, the TLS flags do not turn TLS on.
	for _, n := range b.nodes {
		if n.scheme == "http" && (c.CAFile != "" || c.CertFile != "" || c.Insecure) {
			b.log.Warn(fmt.Sprintf("Traffic to Consul at %s is not encrypted although TLS flags are set; for TLS, give -node an https:// address", n))
		}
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

func (b *backend) configureNodes(given []string, wantTLS bool) error {
	source, texts := "-node", connect.Split(given...)
	if len(texts) == 0 {
		source, texts = api.HTTPAddrEnvName, connect.Split(os.Getenv(api.HTTPAddrEnvName))
	}
	if len(texts) == 0 {
		texts = []string{"127.0.0.1"}
	}
	// Checked first, and not quoted, so that no part of a password is shown.
	if slices.ContainsFunc(texts, func(n string) bool { return strings.Contains(n, "@") && !strings.HasPrefix(n, "unix:") }) {
		return fmt.Errorf("%s holds a user name or password; move them to -username and -password", source)
	}
	if slices.ContainsFunc(texts, func(n string) bool { return strings.Contains(n, "?") }) {
		return fmt.Errorf("%s holds a query; move a token to -auth-token, and a datacenter to -datacenter", source)
	}
	for _, text := range texts {
		n, ok := parseNode(text, wantTLS)
		if !ok {
			return fmt.Errorf("%s %q is not an address of Consul; write HOST:PORT, https://HOST:PORT or unix://PATH", source, text)
		}
		if !slices.Contains(b.nodes, n) {
			b.nodes = append(b.nodes, n)
		}
	}
	return nil
}

// parseNode lets wantTLS beat http://, as Consul's own tools do.
func parseNode(text string, wantTLS bool) (node, bool) {
	if socket, ok := strings.CutPrefix(text, "unix://"); ok {
		return node{scheme: "unix", path: socket}, socket != ""
	}
	bare := !strings.Contains(text, "://")
	if bare {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || strings.Contains(u.Path, "/v1/kv") || u.Scheme != "http" && u.Scheme != "https" {
		return node{}, false
	}
	if u.Port() != "" {
		if port, err := strconv.ParseUint(u.Port(), 10, 16); err != nil || port == 0 {
			return node{}, false
		}
	} else if bare {
		u.Host = net.JoinHostPort(u.Hostname(), "8500")
	}
	if wantTLS {
		u.Scheme = "https"
	}
	return node{u.Scheme, u.Host, strings.TrimRight(u.Path, "/")}, true
}
