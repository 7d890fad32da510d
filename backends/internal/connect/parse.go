package connect

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

const loopback = "127.0.0.1"

// Store says how the addresses of one kind of store are written.
type Store struct {
	Name string
	// Port is for an address that has none.
	Port string
	// Plain and Secure are the schemes without and with TLS. A store that has them takes unix:// too.
	Plain, Secure string
	// SocketTLS says that a socket may have TLS, as unixs:// always does.
	SocketTLS bool
	// Web says that a URL means what it does to a browser: its path counts, and its scheme gives the port.
	Web bool
	// BadPath, unless nil, reports whether an address may not have that path.
	BadPath func(path string) bool
	// Variables give the addresses in place of -node. The first that is set counts.
	Variables []string
	// Forms is the fix for a malformed address, and WithoutTLS that for a server that has no TLS.
	Forms, WithoutTLS string
}

// ParseAll returns the distinct nodes in lists, which commas or spaces part, or else in the
// store's variables, or else this machine. Those with no scheme have TLS if secure is set.
func (s *Store) ParseAll(lists []string, secure bool) ([]Node, error) {
	source, texts := "-node", split(lists...)
	for _, name := range s.Variables {
		if len(texts) == 0 {
			source, texts = name, split(os.Getenv(name))
		}
	}
	if len(texts) == 0 {
		texts = []string{loopback}
	}
	// These come first and quote nothing, since a comma in a password would part it.
	for _, text := range texts {
		switch {
		case strings.HasPrefix(text, "unix://"), strings.HasPrefix(text, "unixs://"):
		case strings.Contains(text, "@"):
			return nil, fmt.Errorf("%s holds a user name or password; move them to -username and -password", source)
		case strings.Contains(text, "?"):
			return nil, fmt.Errorf("%s holds a query; remove it from the ? on, and give its settings as flags", source)
		}
	}
	var nodes []Node
	for _, text := range texts {
		n, ok := s.Parse(text, secure)
		if !ok {
			shown, _, _ := strings.Cut(text, "?")
			return nil, fmt.Errorf("%s %q is not an address of %s; %s", source, shown, s.Name, s.Forms)
		}
		if !slices.Contains(nodes, n) {
			nodes = append(nodes, n)
		}
	}
	return nodes, nil
}

func split(lists ...string) []string {
	return strings.FieldsFunc(strings.Join(lists, ","), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

// Parse reads one address, and reports whether it is well formed. It passes over a login and a query.
func (s *Store) Parse(text string, secure bool) (Node, bool) {
	scheme, rest, isURL := strings.Cut(text, "://")
	switch scheme = strings.ToLower(scheme); {
	case !isURL:
		rest = text
	case s.Plain == "":
		return Node{}, false
	case scheme == "unix", scheme == "unixs" && s.SocketTLS:
		return Node{Network: "unix", Addr: rest, TLS: s.SocketTLS && (secure || scheme == "unixs"), store: s}, rest != ""
	case scheme == s.Plain, scheme == s.Secure:
		secure = scheme == s.Secure
	default:
		return Node{}, false
	}
	u, err := url.Parse("//" + rest)
	if err != nil || u.Host == "" || strings.HasSuffix(u.Host, ":") || strings.Contains(u.Host, ",") || u.Fragment != "" {
		return Node{}, false
	}
	port := cmp.Or(u.Port(), s.Port)
	n := Node{Network: "tcp", Addr: net.JoinHostPort(cmp.Or(u.Hostname(), loopback), port), Path: strings.TrimRight(u.Path, "/"), TLS: secure, store: s}
	if s.Web && isURL && u.Port() == "" {
		n.Addr = u.Host
	}
	number, err := strconv.ParseUint(port, 10, 16)
	return n, err == nil && number > 0 && (s.BadPath == nil || !s.BadPath(n.Path))
}
