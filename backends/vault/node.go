package vault

import (
	"cmp"
	"context"
	"log/slog"
	"os"

	"github.com/hashicorp/vault/api"

	"github.com/confd/confd/backends/internal/connect"
)

var store = &connect.Store{
	Name: "Vault", Port: "8200", Plain: "http", Secure: "https", Web: true,
	Variables: []string{api.EnvVaultAgentAddr, api.EnvVaultAddress},
	Forms:     "write HOST:PORT, http://HOST:PORT or https://HOST:PORT", WithoutTLS: "give -node an http:// address",
}

func parseNodes(c Config, log *slog.Logger) ([]connect.Node, error) {
	https, err := connect.HTTPS(c.Scheme)
	if err != nil {
		return nil, err
	}
	tlsFlags := https || c.CAFile != "" || c.CertFile != ""
	tlsVariables := cmp.Or(os.Getenv(api.EnvVaultCACert), os.Getenv(api.EnvVaultCAPath), os.Getenv(api.EnvVaultCACertBytes), os.Getenv(api.EnvVaultClientCert)) != ""
	nodes, err := store.ParseAll(c.Nodes, tlsFlags || tlsVariables)
	if tlsFlags || c.Insecure {
		connect.WarnOfPlain(log, nodes)
	}
	return nodes, err
}

// choose connects to the first node that says it can serve. An only node is not asked.
func (b *backend) choose(ctx context.Context, nodes []connect.Node) (*conn, error) {
	return connect.First(ctx, nodes, func(ctx context.Context, n connect.Node) (*conn, error) {
		c, err := b.connect(n)
		if err == nil && len(nodes) > 1 {
			if err = c.probe(ctx); err != nil {
				c.close()
			}
		}
		if err != nil {
			return nil, n.Blame(err)
		}
		return c, nil
	}, (*conn).close)
}
