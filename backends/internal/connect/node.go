package connect

import (
	"cmp"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"strings"
)

// Node is the address of one server. [Store.Parse] makes it.
type Node struct {
	// Network is "tcp" or "unix".
	Network string
	// Addr is a socket's path, or HOST:PORT. Only a URL of a [Store.Web] store may lack the port.
	Addr string
	// Path is that of a URL, with no slash at its end.
	Path string
	TLS  bool

	store *Store
}

// Socket reports whether n is a Unix socket.
func (n Node) Socket() bool { return n.Network == "unix" }

// Scheme returns the scheme of n's URL.
func (n Node) Scheme() string {
	switch {
	case n.Socket() && n.TLS:
		return "unixs"
	case n.Socket():
		return "unix"
	case n.TLS:
		return n.store.Secure
	}
	return n.store.Plain
}

// Hostname returns the host without its port.
func (n Node) Hostname() string {
	if n.Socket() {
		return "localhost"
	}
	return (&url.URL{Host: n.Addr}).Hostname()
}

// Local reports whether n is plainly on this machine.
func (n Node) Local() bool {
	return n.Hostname() == "localhost" || net.ParseIP(n.Hostname()).IsLoopback()
}

func (n Node) String() string {
	switch {
	case n.Scheme() == "":
		return n.Addr
	case n.store.Web:
		return n.Scheme() + "://" + n.Addr + n.Path
	}
	return n.Scheme() + "://" + n.Addr
}

// Blame puts the store and its address before err.
func (n Node) Blame(err error) error {
	return fmt.Errorf("%s at %s: %w", strings.ToLower(n.store.Name), n, err)
}

// WarnOfPlain is for a user who has set TLS flags. It names each node that does without TLS all the same.
func WarnOfPlain(log *slog.Logger, nodes []Node) {
	for _, n := range nodes {
		if !n.TLS && !n.Socket() {
			log.Warn(fmt.Sprintf("Traffic to %s at %s is not encrypted although TLS flags are set; for TLS, write %s:// in -node", n.store.Name, n, n.store.Secure))
		}
	}
}

// HTTPS reports whether the value of -scheme asks for TLS.
func HTTPS(scheme string) (bool, error) {
	lower := strings.ToLower(cmp.Or(scheme, "http"))
	if lower != "http" && lower != "https" {
		return false, fmt.Errorf("-scheme is %q; use http or https", scheme)
	}
	return lower == "https", nil
}
