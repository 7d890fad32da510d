package backends

import (
	"context"
	"errors"
)

// ErrNotIssued marks a failure of [Issuer.Issue] that concerns that request alone: the store itself can be used.
var ErrNotIssued = errors.New("not issued")

// Certificate is one answer of an [Issuer]. Each part is in PEM, and ends with a newline.
type Certificate struct {
	Cert    string   `json:"certificate"`
	Key     string   `json:"private_key"`
	CA      string   `json:"issuing_ca"`
	CAChain []string `json:"ca_chain"`
}

// Issuer is a backend whose store makes certificates. Between two of them, a Read of no prefixes keeps its login valid.
type Issuer interface {
	// Issue makes a new key and certificate at every call, so it repeats no request that may have arrived.
	Issue(ctx context.Context, path string, fields map[string]string) (Certificate, error)
}
