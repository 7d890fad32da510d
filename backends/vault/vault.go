// Package vault reads HashiCorp Vault. Vault reports no changes, so it is polled;
// each read also renews the token and the leases that are due.
package vault

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/vault/api"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/internal/connect"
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

	// Placeholders has no secret read that Vault would make for the occasion, such as a database user.
	Placeholders bool

	// Log may be nil.
	Log *slog.Logger
}

type backend struct {
	nodes     []connect.Node
	namespace string
	tls       connect.TLSFiles
	method    method
	log       *slog.Logger
	// placeholders has the keys that one has stood in for. It is nil unless the Config asks for them.
	placeholders *sync.Map
	// timeout is how long a request may get no byte, and patience for an engine's secret before a read goes on without it.
	timeout, patience time.Duration
	now               func() time.Time

	// outage is the failure of the latest read that had one.
	outage atomic.Pointer[error]
	// turn admits one read at a time, so that no credential is made twice. It guards the rest.
	turn   chan struct{}
	token  *token
	leases leases
	// found says what each prefix has held, so that a lost right is not taken for lost data.
	found map[string]holding
	// cluster is the last ID that Vault gave for itself.
	cluster string
}

// New checks c without contacting Vault.
func New(c Config) (backends.Backend, error) {
	b := &backend{
		namespace: strings.TrimSpace(cmp.Or(c.Namespace, os.Getenv(api.EnvVaultNamespace))),
		tls:       connect.TLSFiles{CA: c.CAFile, Cert: c.CertFile, Key: c.KeyFile, Insecure: c.Insecure},
		log:       cmp.Or(c.Log, slog.New(slog.DiscardHandler)),
		timeout:   8 * time.Second,
		patience:  time.Second,
		now:       time.Now,
		leases:    leases{held: map[string]lease{}, jobs: map[string]*job{}, unleased: map[string]time.Time{}},
		turn:      make(chan struct{}, 1),
		found:     map[string]holding{},
	}
	if c.Placeholders {
		b.placeholders = new(sync.Map)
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

// Read waits for the secrets that Vault is slow to make.
func (b *backend) Read(ctx context.Context, prefixes []string) (backends.State, error) {
	for began := time.Now(); ; {
		got, err := b.readInTurn(ctx, prefixes)
		if err != nil || len(got.pending) == 0 || time.Since(began) > engineTimeout {
			return got.State, err
		}
		// Reading again in between notices a server that has died.
		wait, cancel := context.WithTimeout(ctx, b.timeout)
		for _, j := range got.pending {
			select {
			case <-j.done:
			case <-wait.Done():
			}
		}
		cancel()
	}
}

// ReadReady is Read for a caller that reads again within ValidFor. While Vault makes a
// secret, the one that it replaces stands in; without one, its prefix has failed.
func (b *backend) ReadReady(ctx context.Context, prefixes []string) (backends.State, error) {
	got, err := b.readInTurn(ctx, prefixes)
	return got.State, err
}

// outcome is a state, and the jobs that it has not waited for.
type outcome struct {
	backends.State
	pending []*job
}

func (b *backend) inTurn(ctx context.Context, do func() error) error {
	select {
	case b.turn <- struct{}{}:
		defer func() { <-b.turn }()
		return do()
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (b *backend) readInTurn(ctx context.Context, prefixes []string) (got outcome, err error) {
	before := b.outage.Load()
	err = b.inTurn(ctx, func() (err error) {
		// Reads that queued for a dead server must not each wait out a deadline of their own.
		if failed := b.outage.Load(); failed != before {
			return *failed
		}
		if got, err = b.readAnyNode(ctx, prefixes); len(got.pending) == 0 && len(prefixes) > 0 {
			b.leases.dropEndedJobs()
		}
		if ctx.Err() != nil {
			got = outcome{}
			return ctx.Err()
		}
		if err != nil {
			b.outage.Store(&err)
		}
		return err
	})
	return got, err
}

// readAnyNode goes on to the next node if one that said it can serve does not.
func (b *backend) readAnyNode(ctx context.Context, prefixes []string) (outcome, error) {
	var failures error
	for nodes := slices.Clone(b.nodes); len(nodes) > 0 && ctx.Err() == nil; {
		c, err := b.choose(ctx, nodes)
		if err != nil {
			return outcome{}, connect.Join(failures, err)
		}
		got, err := b.readNode(ctx, c, prefixes)
		// Each refused login counts towards a lockout, and the other nodes would say the same.
		if err == nil || errors.Is(err, backends.ErrRefused) {
			return got, err
		}
		failures = connect.Join(failures, err)
		nodes = slices.DeleteFunc(nodes, func(node connect.Node) bool { return node == c.node })
	}
	return outcome{}, cmp.Or(ctx.Err(), failures)
}

func (b *backend) readNode(ctx context.Context, c *conn, prefixes []string) (outcome, error) {
	defer c.close()
	got, err := b.readWithToken(ctx, c, prefixes)
	if errors.Is(err, errBadToken) && b.token != nil {
		b.token = nil
		got, err = b.readWithToken(ctx, c, prefixes)
	}
	if err != nil {
		return outcome{}, c.node.Blame(err)
	}
	return got, nil
}

// shortestWait keeps a term that has already run out from making the feed spin.
const shortestWait = 100 * time.Millisecond

func (b *backend) readWithToken(ctx context.Context, c *conn, prefixes []string) (outcome, error) {
	if err := b.authorize(ctx, c); err != nil {
		return outcome{}, err
	}
	b.cluster = cmp.Or(c.clusterID(ctx), b.cluster)
	b.leases.prune(b.now())
	p := newPass(b, c)
	state, err := p.run(ctx, prefixes)
	if err == nil && p.denied.Load() {
		err = b.checkToken(ctx, c)
	}
	if err != nil {
		return outcome{}, err
	}
	if p.leased.Load() {
		p.comeBack(b.token.nextLook(b.now()))
	}
	if due := earliest(b.token.due, p.due); !due.IsZero() {
		state.ValidFor = max(due.Sub(b.now()), shortestWait)
	}
	state.History, state.Secret = backends.History{ID: b.cluster}, func(string) bool { return true }
	return outcome{state, p.pending}, nil
}

// Close revokes nothing: the credentials in rendered files must outlive confd. It says for how long they do.
func (b *backend) Close() error {
	b.leases.stopJobs()
	for _, path := range slices.Sorted(maps.Keys(b.leases.held)) {
		ends := b.leases.held[path].ends
		if b.token != nil {
			ends = earliest(ends, b.token.ends)
		}
		if ends.After(b.now()) {
			b.log.Warn(fmt.Sprintf("The secret at %s stops working at %s unless its lease and its token are renewed, which confd does only while it runs; "+
				"keep confd running without -onetime, or run it again before then", path, ends.Format(time.RFC3339)))
		}
	}
	return nil
}
