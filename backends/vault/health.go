package vault

import (
	"context"
	"net/http"
	"net/url"

	"github.com/hashicorp/vault/api"
)

// status asks a path that needs no token and belongs to no namespace.
func (c *conn) status(ctx context.Context, path string) (*reply, error) {
	r, err := required(c.send(ctx, func(ctx context.Context) (*api.Response, error) {
		query := url.Values{"standbyok": {"true"}, "perfstandbyok": {"true"}}
		return c.client.WithNamespace("").Logical().ReadRawWithDataWithContext(ctx, path, query)
	}))
	if err == nil && r.Sealed == nil {
		return nil, notVault(http.StatusOK)
	}
	return r, err
}

// probe returns nil if the node is unsealed, and is active or can reach the one that is.
func (c *conn) probe(ctx context.Context) error {
	r, err := c.status(ctx, "sys/health")
	if err != nil || !r.Standby {
		return err
	}
	// A standby answers about its health by itself, but forwards this, which needs no token either.
	if _, err := c.fetch(ctx, mountsPath); isOutage(err) || refused(err) == http.StatusInternalServerError {
		return err
	}
	return nil
}

// clusterID returns the ID that Vault got when it was initialized, or "" if it does not say.
// A proxy may hide one of the paths, and no read should fail or wait long for that.
func (c *conn) clusterID(ctx context.Context) string {
	for _, path := range []string{"sys/seal-status", "sys/health"} {
		if r, err := c.within(c.timeout/4).status(ctx, path); err == nil && r.ClusterID != "" {
			return r.ClusterID
		}
	}
	return ""
}
