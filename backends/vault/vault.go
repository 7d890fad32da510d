// Package vault reads HashiCorp Vault. Vault reports no changes, so it is polled;
// each read also renews the token and the leases that are due.
package vault

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/vault/api"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/internal/tlsfiles"
)

// Config says how to reach Vault. The VAULT_* variables fill in what it leaves empty.
// Files are read again whenever they are needed, and beat the text beside them.
type Config struct {
	// Nodes are servers of one cluster, in order of preference.
	Nodes []string
	// Scheme is "http" or "https", for nodes that have none.
	Scheme    string
	Namespace string

	// AuthType is token (the default), app-role, userpass, kubernetes, jwt, cert, github or app-id.
	AuthType string
	// AuthPath is where the auth method is mounted, if not in its usual place.
	AuthPath string
	// Token is a Vault token, a JWT or a GitHub token, as AuthType needs.
	Token, TokenFile string
	// RoleID is the role for app-role, kubernetes and jwt.
	RoleID                           string
	SecretID, SecretIDFile           string
	AppID, UserID                    string
	Username, Password, PasswordFile string

	// CAFile, CertFile and KeyFile name PEM files. Insecure accepts any server.
	CAFile, CertFile, KeyFile string
	Insecure                  bool

	// Log may be nil.
	Log *slog.Logger
}

type backend struct {
	nodes     []string
	namespace string
	tls       tlsfiles.Files
	method    method
	log       *slog.Logger
	timeout   time.Duration
	now       func() time.Time

	// outage is the failure of the latest read that had one.
	outage atomic.Pointer[error]
	// turn admits one read at a time, so that no credential is made twice. It guards the rest.
	turn   chan struct{}
	token  *token
	leases leases
	// found says what each prefix has held, so that a lost right is not taken for lost data.
	found map[string]holding
}

// New checks c without contacting Vault.
func New(c Config) (backends.Backend, error) {
	b := &backend{
		namespace: strings.TrimSpace(cmp.Or(c.Namespace, os.Getenv(api.EnvVaultNamespace))),
		tls:       tlsfiles.Files{CA: c.CAFile, Cert: c.CertFile, Key: c.KeyFile, Insecure: c.Insecure},
		log:       cmp.Or(c.Log, slog.New(slog.DiscardHandler)),
		timeout:   8 * time.Second,
		now:       time.Now,
		turn:      make(chan struct{}, 1),
		found:     map[string]holding{},
	}
	var err error
	if b.nodes, err = parseNodes(c, b.log); err == nil {
		b.method, err = newMethod(c)
	}
	if err == nil {
		_, err = b.connect(b.nodes[0])
	}
	if err != nil {
		return nil, fmt.Errorf("vault: %w", err)
	}
	return b, nil
}

func (b *backend) Read(ctx context.Context, prefixes []string) (backends.State, error) {
	before := b.outage.Load()
	select {
	case b.turn <- struct{}{}:
		defer func() { <-b.turn }()
	case <-ctx.Done():
		return backends.State{}, ctx.Err()
	}
	// Reads that queued for a dead server must not each wait out a deadline of their own.
	if failed := b.outage.Load(); failed != before {
		return backends.State{}, *failed
	}
	state, err := b.read(ctx, prefixes)
	if ctx.Err() != nil {
		return backends.State{}, ctx.Err()
	}
	if err != nil {
		b.outage.Store(&err)
	}
	return state, err
}

func (b *backend) read(ctx context.Context, prefixes []string) (backends.State, error) {
	c, err := b.choose(ctx)
	if err != nil {
		return backends.State{}, err
	}
	defer c.close()
	state, err := b.readFrom(ctx, c, prefixes)
	if errors.Is(err, errBadToken) && b.token != nil {
		b.token = nil
		state, err = b.readFrom(ctx, c, prefixes)
	}
	if err != nil {
		return backends.State{}, c.blame(err)
	}
	return state, nil
}

// shortestWait keeps a term that has already run out from making the feed spin.
const shortestWait = 100 * time.Millisecond

func (b *backend) readFrom(ctx context.Context, c *conn, prefixes []string) (backends.State, error) {
	if err := b.authorize(ctx, c); err != nil {
		return backends.State{}, err
	}
	b.leases.prune(b.now())
	p := newPass(b, c)
	state, err := p.run(ctx, prefixes)
	if err == nil && p.denied.Load() {
		err = b.checkToken(ctx, c)
	}
	if err != nil {
		return backends.State{}, err
	}
	if due := earliest(b.token.due, p.due); !due.IsZero() {
		state.ValidFor = max(due.Sub(b.now()), shortestWait)
	}
	return state, nil
}

// Close revokes nothing: the credentials in rendered files must outlive confd.
func (b *backend) Close() error { return nil }
