package redis

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/confd/confd/backends/internal/connect"
)

// node is a server's address, and what a -node says about using it.
type node struct {
	connect.Node
	db    int
	login login
	// referred says that Addr is not a -node's, but has come from a server.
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
	n.Network, n.Addr, n.referred = "tcp", addr, true
	return n
}

// blame names the address alone, which is how Sentinels and clusters give it.
func (n node) blame(err error) error { return fmt.Errorf("redis at %s: %w", n.Addr, err) }

var errNodeForm = errors.New("give HOST:PORT, HOST:PORT/DB, a socket's path or redis://USER:PASSWORD@HOST:PORT/DB, with special characters in the password percent-encoded")

func (c Config) parseNodes() ([]node, error) {
	store := &connect.Store{Name: "Redis", Port: "6379", Plain: "redis", Secure: "rediss", WithoutTLS: "give -node a redis:// address and no certificates"}
	if c.SentinelMaster != "" {
		store.Port = "26379"
	}
	texts := c.Nodes // A comma parts none, since it may be in a password.
	if len(texts) == 0 {
		texts = []string{"127.0.0.1"}
	}
	nodes := make([]node, len(texts))
	for i, text := range texts {
		var err error
		if nodes[i], err = parseNode(store, strings.TrimSpace(text), c.CAFile != "" || c.CertFile != ""); err != nil {
			shown := strconv.Quote(text)
			if strings.ContainsAny(text, "@?=") || strings.Contains(text, "://") { // it may hold a password
				shown = fmt.Sprintf("number %d", i+1)
			}
			return nil, fmt.Errorf("cannot use -node %s for Redis: %w", shown, err)
		}
	}
	return nodes, nil
}

// parseNode adds to an address what only Redis has in one: a login and a database.
func parseNode(store *connect.Store, text string, certificates bool) (node, error) {
	isURL := strings.Contains(text, "://")
	if !isURL && isSocket(text) {
		path, db := splitSocket(text)
		address, _ := store.Parse("unix://"+path, false)
		return node{Node: address, db: db}, nil
	}
	if !isURL && certificates {
		text = "rediss://" + text
	} else if !isURL {
		text = "redis://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Fragment != "" {
		return node{}, errNodeForm
	}
	if u.Scheme == "unix" {
		text = "unix://" + u.Host + u.Path
	}
	address, ok := store.Parse(text, certificates)
	query := u.Query()
	db, err := parseDB(cmp.Or(query.Get("db"), strings.TrimPrefix(address.Path, "/"), "0"))
	switch query.Del("db"); {
	case len(query) > 0:
		return node{}, errors.New("the only option that a URL may have is db; remove the others")
	case !ok:
		return node{}, errNodeForm
	case certificates && !address.TLS && !address.Socket():
		return node{}, errors.New("redis:// has no TLS, so the certificates would go unused; write rediss://")
	}
	password, _ := u.User.Password()
	return node{Node: address, db: db, login: login{u.User.Username(), connect.Credential{Text: password}}}, err
}

func isSocket(text string) bool {
	info, err := os.Stat(text)
	return strings.HasPrefix(text, "/") || strings.HasPrefix(text, ".") || err == nil && info.Mode()&os.ModeSocket != 0
}

// splitSocket takes a last element of digits for the database, unless the socket has that name.
func splitSocket(path string) (socket string, db int) {
	if _, err := os.Stat(path); err != nil {
		at := strings.LastIndex(path, "/")
		if db, err := parseDB(path[at+1:]); err == nil && at > 0 {
			return path[:at], db
		}
	}
	return path, 0
}

func parseDB(text string) (int, error) {
	db, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0, errors.New("the database must be a number, as in HOST:PORT/2")
	}
	return int(db), nil
}
