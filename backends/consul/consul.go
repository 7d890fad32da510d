// Package consul has the backends that read and watch Consul's key-value store and its services.
package consul

import (
	"context"
	"errors"
	"log/slog"
	"path"
	"sync"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/internal/connect"
	"github.com/confd/confd/memkv"
)

// Config says how to reach Consul. What it leaves empty comes from the CONSUL_* variables.
type Config struct {
	// Nodes are agents, in order of preference: HOST:PORT, an http or https URL, or unix://PATH.
	Nodes []string
	// Scheme is "http" or "https". The latter turns TLS on for every node.
	Scheme string
	// Datacenter is the agent's own if empty.
	Datacenter string
	// Token is an ACL token. TokenFile beats it, and is read again as it changes.
	Token, TokenFile string
	// Username and Password, or PasswordFile, are for HTTP basic authentication.
	Username, Password, PasswordFile string
	// CAFile, CertFile and KeyFile name PEM files.
	CAFile, CertFile, KeyFile string
	// Insecure accepts any server certificate.
	Insecure bool
	// ServiceHealth is the worst status of a member, for [NewServices]: "passing", "warning" (the default) or "any".
	ServiceHealth string
	// Log may be nil.
	Log *slog.Logger
}

type backend struct {
	nodes              []connect.Node
	datacenter         string
	username           string
	token, password    connect.Credential
	files              connect.TLSFiles
	caPath, serverName string
	log                *slog.Logger
	warned             sync.Map // of prefixes

	// silence is how long a reply may stall. An agent takes 7 s to say that there is no leader.
	silence time.Duration
	// wait bounds a blocking query on a service, and spaces the probes beside one on keys. It is
	// short because a query sleeps through a restore and some deletes; two in a row still end within 20 s.
	wait time.Duration
	// pollEvery paces the reads of areas and services too many to block on.
	pollEvery time.Duration
	// busy holds the roots of areas that other keys have kept waking.
	busy sync.Map
	// worstMember is the worst status that a service's member may have.
	worstMember status
	// seen holds the services that have had instances.
	seen sightings
}

// New returns a backend that is also a [backends.Omitter], a [backends.Layout] and a [backends.Swapper].
// It does not connect.
func New(c Config) (backends.Backend, error) {
	b := &backend{silence: 8 * time.Second, wait: 8 * time.Second, pollEvery: 2 * time.Second}
	b.seen.indexes = map[string]uint64{}
	if err := b.configure(c); err != nil {
		return nil, err
	}
	return b, nil
}

func (b *backend) Read(ctx context.Context, prefixes []string) (backends.State, error) {
	return b.ReadWithout(ctx, prefixes, nil)
}

func (b *backend) ReadWithout(ctx context.Context, prefixes, folders []string) (backends.State, error) {
	if len(prefixes) == 0 {
		return backends.State{}, ctx.Err()
	}
	s, err := b.connect(ctx, prefixes[0])
	if err != nil {
		return backends.State{}, err
	}
	defer s.close()
	for {
		if state, _, err := s.load(ctx, prefixes, folders); !errors.Is(err, errReload) {
			return state, s.blame(err)
		}
	}
}

// Spans matches as text, as Consul does: "/app" also fetches "/apple".
func (*backend) Spans(prefix string) []memkv.Span { return []memkv.Span{{Text: prefix, Markers: true}} }

// Key drops the slash that ends a folder's name.
func (*backend) Key(name string) string { return path.Clean(name) }

// Close has nothing to release: connections last for one Read or Watch.
func (*backend) Close() error { return nil }
