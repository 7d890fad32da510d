package vault

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/vault/api"

	"github.com/confd/confd/backends/internal/connect"
)

const (
	defaultPort = "8200"
	// headStart is how long a node has to answer before the next is asked too.
	headStart = 500 * time.Millisecond
)

// parseNodes returns the nodes as URLs.
func parseNodes(c Config, log *slog.Logger) ([]string, error) {
	https, err := connect.HTTPS(c.Scheme)
	if err != nil {
		return nil, err
	}
	tlsFlags := https || c.CAFile != "" || c.CertFile != ""
	scheme := "http"
	if tlsFlags || cmp.Or(os.Getenv(api.EnvVaultCACert), os.Getenv(api.EnvVaultCAPath),
		os.Getenv(api.EnvVaultCACertBytes), os.Getenv(api.EnvVaultClientCert)) != "" {
		scheme = "https"
	}
	source, texts := "-node", connect.Split(c.Nodes...)
	for _, name := range []string{api.EnvVaultAgentAddr, api.EnvVaultAddress} {
		if len(texts) == 0 {
			source, texts = name, connect.Split(os.Getenv(name))
		}
	}
	if len(texts) == 0 {
		texts = []string{"127.0.0.1"}
	}
	// Checked first, and not quoted, so that no part of a password is shown.
	if strings.Contains(strings.Join(texts, ""), "@") {
		return nil, fmt.Errorf("%s holds a user name or password; use -auth-type userpass with -username and -password", source)
	}
	var nodes []string
	for _, text := range texts {
		node, ok := parseNode(text, scheme)
		if !ok {
			return nil, fmt.Errorf("%s %q is not an address; write HOST:PORT, http://HOST:PORT or https://HOST:PORT", source, connect.Shown(text))
		}
		if strings.HasPrefix(node, "http:") && (tlsFlags || c.Insecure) {
			log.Warn(fmt.Sprintf("Traffic to Vault at %s is not encrypted although TLS flags are set; for TLS, give -node an https:// address", node))
		}
		nodes = append(nodes, node)
	}
	return nodes, nil
}

func parseNode(text, scheme string) (string, bool) {
	if socket, ok := strings.CutPrefix(text, "unix://"); ok {
		return text, socket != ""
	}
	bare := !strings.Contains(text, "://")
	if bare {
		text = scheme + "://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.RawQuery != "" {
		return "", false
	}
	// A URL without a port means the scheme's own, as it does to Vault's command.
	port := cmp.Or(u.Port(), defaultPort)
	if bare {
		u.Host = net.JoinHostPort(u.Hostname(), port)
	}
	number, err := strconv.ParseUint(port, 10, 16)
	return strings.TrimRight(u.String(), "/"), err == nil && number > 0
}

// choose connects to the first node that says it can serve.
func (b *backend) choose(ctx context.Context, nodes []string) (*conn, error) {
	conns := make([]*conn, len(nodes))
	for i, node := range nodes {
		var err error
		if conns[i], err = b.connect(node); err != nil {
			return nil, fmt.Errorf("vault at %s: %w", node, err)
		}
	}
	if len(conns) == 1 {
		return conns[0], nil
	}
	chosen, err := b.race(ctx, conns)
	for _, c := range conns {
		if c != chosen {
			c.close()
		}
	}
	return chosen, err
}

func (b *backend) race(ctx context.Context, conns []*conn) (*conn, error) {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithTimeout(ctx, b.timeout)
	defer cancel()
	errs, done := make([]error, len(conns)), make(chan int, len(conns))
	for started, failed := 0, 0; failed < len(conns); {
		var next <-chan time.Time
		if i := started; i < len(conns) {
			running.Go(func() {
				errs[i] = conns[i].probe(ctx)
				done <- i
			})
			started, next = started+1, time.After(headStart)
		}
		select {
		case <-next:
		case i := <-done:
			if errs[i] == nil {
				return conns[i], nil
			}
			failed++
		}
	}
	for i, c := range conns {
		errs[i] = c.blame(errs[i])
	}
	return nil, inOneLine(errs)
}
