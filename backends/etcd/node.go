package etcd

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/confd/confd/backends/internal/connect"
)

const defaultPort = "2379"

// node is the address of one member.
type node struct {
	network, address string
	tls              bool
}

func (c Config) parseNodes() ([]node, error) {
	https, err := connect.HTTPS(c.Scheme)
	if err != nil {
		return nil, err
	}
	wantTLS := https || c.CAFile != "" || c.CertFile != ""
	// Checked before splitting, and not quoted, so that no part of a password is shown.
	if slices.ContainsFunc(c.Nodes, func(n string) bool { return strings.Contains(n, "@") && !strings.HasPrefix(n, "unix") }) {
		return nil, errors.New("a -node holds a user name or password; move them to -username and -password")
	}
	texts := connect.Split(c.Nodes...)
	if len(texts) == 0 {
		texts = []string{"127.0.0.1"}
	}
	var nodes []node
	for _, text := range texts {
		n, ok := parseNode(text, wantTLS)
		if !ok {
			return nil, fmt.Errorf("-node %q is not an address; write HOST:PORT, http://HOST:PORT or https://HOST:PORT", connect.Shown(text))
		}
		if slices.Contains(nodes, n) {
			continue
		}
		// As in the original confd, http:// beats the TLS flags, and -client-insecure alone does not turn TLS on.
		if !n.tls && wantTLS && c.hasLogin() {
			return nil, fmt.Errorf("-node %s would get the password in the clear although TLS flags are set; write https://, or drop those flags", n)
		}
		if !n.tls && (wantTLS || c.Insecure) {
			c.Log.Warn(fmt.Sprintf("Traffic to etcd at %s is not encrypted although TLS flags are set; for TLS, give -node an https:// address", n))
		}
		nodes = append(nodes, n)
	}
	return nodes, nil
}

func parseNode(text string, wantTLS bool) (n node, ok bool) {
	scheme, rest, found := strings.Cut(text, "://")
	if !found {
		scheme, rest = "", text
	}
	switch scheme = strings.ToLower(scheme); scheme {
	case "unix", "unixs":
		return node{"unix", rest, wantTLS || scheme == "unixs"}, rest != ""
	case "http", "https":
		wantTLS = scheme == "https"
	case "":
	default:
		return n, false
	}
	u, err := url.Parse("//" + rest)
	if err != nil || u.Host == "" || strings.HasSuffix(u.Host, ":") {
		return n, false
	}
	port := cmp.Or(u.Port(), defaultPort)
	number, err := strconv.ParseUint(port, 10, 16)
	return node{"tcp", net.JoinHostPort(u.Hostname(), port), wantTLS}, err == nil && number > 0
}

func (n node) String() string {
	scheme := "http"
	if n.network == "unix" {
		scheme = "unix"
	}
	if n.tls {
		scheme += "s"
	}
	return scheme + "://" + n.address
}

// host returns the name that the server's certificate must hold. For a socket,
// etcd's convention is a file named like an address.
func (n node) host() string {
	name := filepath.Base(n.address)
	if host, _, err := net.SplitHostPort(name); err == nil {
		return host
	}
	return name
}

func (n node) blame(err error) error { return fmt.Errorf("etcd at %s: %w", n, err) }
