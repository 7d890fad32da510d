package redis

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/confd/confd/backends/internal/connect"
)

// node is a server's address, and what a -node says about using it.
type node struct {
	network, addr string
	tls           bool
	db            int
	login         login
	// referred says that addr is not a -node's, but has come from a server.
	referred bool
}

type login struct {
	username string
	password connect.Credential
}

// or fills what l lacks from other.
func (l login) or(other login) login {
	if !l.password.Given() {
		l.password = other.password
	}
	l.username = cmp.Or(l.username, other.username)
	return l
}

// peer returns another server that n has named, to be used as n is.
func (n node) peer(addr string) node {
	n.network, n.addr, n.referred = "tcp", addr, true
	return n
}

func (n node) blame(err error) error { return fmt.Errorf("redis at %s: %w", n.addr, err) }

var errNodeForm = errors.New("give HOST:PORT, HOST:PORT/DB, a socket's path or redis://USER:PASSWORD@HOST:PORT/DB, with special characters in the password percent-encoded")

func (c Config) parseNodes() ([]node, error) {
	texts, port := c.Nodes, "6379"
	if c.SentinelMaster != "" {
		port = "26379"
	}
	if len(texts) == 0 {
		texts = []string{"127.0.0.1"}
	}
	nodes := make([]node, len(texts))
	for i, text := range texts {
		var err error
		if nodes[i], err = parseNode(strings.TrimSpace(text), port, c.CAFile != "" || c.CertFile != ""); err != nil {
			shown := strconv.Quote(text)
			if strings.ContainsAny(text, "@?=") || strings.Contains(text, "://") { // it may hold a password
				shown = fmt.Sprintf("number %d", i+1)
			}
			return nil, fmt.Errorf("cannot use -node %s for Redis: %w", shown, err)
		}
	}
	return nodes, nil
}

func parseNode(text, port string, certificates bool) (node, error) {
	if !strings.Contains(text, "://") {
		if isSocket(text) {
			return socketNode(text), nil
		}
		if strings.HasPrefix(text, ":") {
			text = "127.0.0.1" + text
		}
		if text = "redis://" + text; certificates {
			text = "rediss" + strings.TrimPrefix(text, "redis")
		}
	}
	u, err := url.Parse(text)
	if err != nil || u.Fragment != "" {
		return node{}, errNodeForm
	}
	password, _ := u.User.Password()
	n := node{network: "tcp", tls: u.Scheme == "rediss", login: login{u.User.Username(), connect.Credential{Text: password}}}
	query := u.Query()
	db := query.Get("db")
	query.Del("db")
	port = cmp.Or(u.Port(), port)
	switch number, err := strconv.ParseUint(port, 10, 16); {
	case len(query) > 0:
		return node{}, errors.New("the only option that a URL may have is db; remove the others")
	case u.Scheme == "unix" && u.Host+u.Path != "":
		n.network, n.addr = "unix", u.Host+u.Path
	case u.Scheme != "redis" && !n.tls, u.Hostname() == "", strings.Contains(u.Host, ","), err != nil, number == 0:
		return node{}, errNodeForm
	case certificates && !n.tls:
		return node{}, errors.New("redis:// has no TLS, so the certificates would go unused; write rediss://")
	default:
		n.addr, db = net.JoinHostPort(u.Hostname(), port), cmp.Or(db, strings.Trim(u.Path, "/"))
	}
	n.db, err = parseDB(cmp.Or(db, "0"))
	return n, err
}

func isSocket(text string) bool {
	info, err := os.Stat(text)
	return strings.HasPrefix(text, "/") || strings.HasPrefix(text, ".") || err == nil && info.Mode()&os.ModeSocket != 0
}

// socketNode takes a last element of digits for the database, unless the socket has that name.
func socketNode(path string) node {
	n := node{network: "unix", addr: path}
	if _, err := os.Stat(path); err != nil {
		at := strings.LastIndex(path, "/")
		if db, err := parseDB(path[at+1:]); err == nil && at > 0 {
			n.addr, n.db = path[:at], db
		}
	}
	return n
}

func parseDB(text string) (int, error) {
	db, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0, errors.New("the database must be a number, as in HOST:PORT/2")
	}
	return int(db), nil
}
