package etcd

import (
	"fmt"
	"net"
	"path/filepath"

	"github.com/confd/confd/backends/internal/connect"
)

var store = &connect.Store{
	Name: "etcd", Port: "2379", Plain: "http", Secure: "https", SocketTLS: true,
	Forms: "write HOST:PORT, http://HOST:PORT or https://HOST:PORT", WithoutTLS: "give -node an http:// address",
}

func (c Config) parseNodes() ([]connect.Node, error) {
	https, err := connect.HTTPS(c.Scheme)
	if err != nil {
		return nil, err
	}
	// As in the original confd, http:// beats the TLS flags, and -client-insecure alone does not turn TLS on.
	wantTLS := https || c.CAFile != "" || c.CertFile != ""
	nodes, err := store.ParseAll(c.Nodes, wantTLS)
	for _, n := range nodes {
		if !n.TLS && wantTLS && c.hasLogin() {
			return nil, fmt.Errorf("-node %s would get the password in the clear although TLS flags are set; write https://, or drop those flags", n)
		}
	}
	if wantTLS || c.Insecure {
		connect.WarnOfPlain(c.Log, nodes)
	}
	return nodes, err
}

// certifiedName returns the name that the server's certificate must hold. For a socket,
// etcd's convention is a file named like an address.
func certifiedName(n connect.Node) string {
	name := filepath.Base(n.Addr)
	if host, _, err := net.SplitHostPort(name); err == nil {
		return host
	}
	return name
}
