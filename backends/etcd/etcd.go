// Package etcd is the backend for etcd's v3 API.
package etcd

import (
	"cmp"
	"context"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/internal/connect"
)

// Config says where etcd is and how to log in.
type Config struct {
	// Nodes are members of one cluster, with or without a scheme. The default is 127.0.0.1:2379.
	Nodes []string
	// Scheme is "http" (the default) or "https". A node without a scheme of its
	// own uses TLS if this is "https", or if CAFile or CertFile is set.
	Scheme string
	// CAFile, CertFile and KeyFile name PEM files, which are read for each connection.
	CAFile, CertFile, KeyFile string
	// Insecure accepts any server's certificate.
	Insecure bool
	// Username and Password are used if both are set.
	Username, Password string
	// PasswordFile beats Password, and is read for each login.
	PasswordFile string
	// Log may be nil.
	Log *slog.Logger
}

// timings are fields so that tests can change them.
type timings struct {
	// window is how long new connections are tried, redial apart.
	window, redial time.Duration
	// silence is how long an answer may be awaited with no byte arriving.
	// With window and the second of failover, it keeps a dead store's failure under 10 seconds.
	silence time.Duration
	// reuse is how long the idle session has to show that it still works.
	reuse time.Duration
	// probe is the mean gap between a watch's checks on the server. With silence
	// and the feed's longest pause, it keeps recovery under 20 seconds.
	probe time.Duration
}

type backend struct {
	timings
	nodes    []connect.Node
	files    connect.TLSFiles
	username string
	password connect.Credential
	log      *slog.Logger

	// first is the index of the node to try first.
	first int
	// bare holds the prefixes whose keys, when they last had any, had no leading slash.
	bare sync.Map
	// idle is a session that worked when last used, and that no call is using. It spares the server a login at each poll.
	idle atomic.Pointer[session]
	// failing says that the last call has failed.
	failing atomic.Bool
}

// New checks c and returns a backend that is also a [backends.Omitter], a [backends.Layout] and a [backends.Swapper].
// It does not connect.
func New(c Config) (backends.Backend, error) {
	c.Log = cmp.Or(c.Log, slog.New(slog.DiscardHandler))
	b := &backend{
		timings: timings{
			window: 4 * time.Second, redial: 200 * time.Millisecond, silence: 5 * time.Second,
			reuse: 500 * time.Millisecond, probe: 4 * time.Second,
		},
		files: connect.TLSFiles{CA: c.CAFile, Cert: c.CertFile, Key: c.KeyFile, Insecure: c.Insecure},
		log:   c.Log,
	}
	if c.hasLogin() {
		b.username, b.password = c.Username, connect.Credential{Text: c.Password, File: c.PasswordFile, Flag: "-password-file"}
	}
	_, err := b.files.Config()
	if err != nil {
		return nil, err
	}
	if b.nodes, err = c.parseNodes(); err != nil {
		return nil, err
	}
	// A fleet with one list of nodes spreads over all of them.
	b.first = rand.N(len(b.nodes))
	return b, nil
}

func (c Config) hasLogin() bool {
	return c.Username != "" && (c.Password != "" || c.PasswordFile != "")
}

func (b *backend) Read(ctx context.Context, prefixes []string) (backends.State, error) {
	return b.ReadWithout(ctx, prefixes, nil)
}

func (b *backend) ReadWithout(ctx context.Context, prefixes, folders []string) (backends.State, error) {
	r, err := b.reach(ctx, prefixes, folders)
	if err != nil {
		return backends.State{}, err
	}
	state, err := r.finish(ctx)
	return state, b.release(ctx, r.session, err)
}

func (b *backend) Watch(ctx context.Context, prefixes []string, sink backends.Sink) error {
	return b.WatchWithout(ctx, prefixes, nil, sink)
}

func (b *backend) WatchWithout(ctx context.Context, prefixes, folders []string, sink backends.Sink) error {
	r, err := b.reach(ctx, prefixes, folders)
	if err != nil {
		return err
	}
	return b.release(ctx, r.session, follow(ctx, r, sink))
}

// release keeps s for the next call unless it has failed, and returns err as users should see it.
func (b *backend) release(ctx context.Context, s *session, err error) error {
	if err != nil && ctx.Err() == nil {
		defer s.close()
		b.failing.Store(true)
		return s.node.Blame(s.explain(err))
	}
	if other := b.idle.Swap(s); other != nil {
		other.close()
	}
	if err != nil {
		return ctx.Err()
	}
	return nil
}

func (b *backend) Close() error {
	if s := b.idle.Swap(nil); s != nil {
		s.close()
	}
	return nil
}
