// Package redis is the backend for Redis: one server, a master found through
// Sentinel, or a cluster.
package redis

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/internal/connect"
)

// Config says where Redis is and how to log in.
type Config struct {
	// Nodes are tried in order. Each is HOST:PORT or a socket's path, with or without
	// "/DB", or a redis://, rediss:// or unix:// URL. The default is 127.0.0.1:6379.
	Nodes []string
	// SentinelMaster, if set, says that Nodes are Sentinels that know this master.
	SentinelMaster string
	// Username, Password and PasswordFile beat the login in a URL.
	// PasswordFile beats Password, and is read for each connection.
	Username, Password, PasswordFile string
	// CAFile, CertFile and KeyFile name PEM files, which are read for each connection.
	// CAFile or CertFile turns on TLS for a HOST:PORT.
	CAFile, CertFile, KeyFile string
	// Insecure accepts any server's certificate.
	Insecure bool
	// Separator stands for "/" in Redis's names: with ":", the key "/a/b" is "a:b".
	Separator string
	// Log may be nil.
	Log *slog.Logger
}

// timings are fields so that tests can change them.
type timings struct {
	// silence is how long an answer may be awaited with no byte arriving.
	silence time.Duration
	// probe is the mean gap between a watch's checks on the servers. One comes five times sooner after a change.
	probe time.Duration
	// poll is the least gap between reads of a server that cannot report changes.
	poll time.Duration
}

type backend struct {
	timings
	layout
	nodes  []node
	master string
	login  login
	files  connect.TLSFiles
	log    *slog.Logger
	warned sync.Once // that a watch polls

	lineage lineage
}

// New checks c and returns a backend that is also a [backends.Omitter], a [backends.Layout]
// and a [backends.Swapper]. It does not connect. go-redis has one logger for the whole
// process, which New points at c.Log.
func New(c Config) (backends.Backend, error) {
	b := &backend{
		timings: timings{silence: 4 * time.Second, probe: 5 * time.Second, poll: 3 * time.Second},
		layout:  layout{separator: cmp.Or(c.Separator, "/")},
		master:  c.SentinelMaster,
		login:   login{c.Username, connect.Credential{Text: c.Password, File: c.PasswordFile, Flag: "-password-file"}},
		files:   connect.TLSFiles{CA: c.CAFile, Cert: c.CertFile, Key: c.KeyFile, Insecure: c.Insecure},
		log:     cmp.Or(c.Log, slog.New(slog.DiscardHandler)),
	}
	_, err := b.files.Config()
	if err != nil {
		return nil, err
	}
	if _, err := b.login.password.Read(); err != nil {
		return nil, err
	}
	if b.nodes, err = c.parseNodes(); err != nil {
		return nil, err
	}
	for _, n := range b.nodes {
		// Without a password no login is sent, and the default user would read instead.
		if l := b.login.or(n.login); l.username != "" && !l.password.Given() {
			return nil, errors.New("the Redis user has no password; give -password or -password-file")
		}
	}
	captureLibraryLog(b.log)
	return b, nil
}

func (b *backend) Read(ctx context.Context, prefixes []string) (backends.State, error) {
	return b.ReadWithout(ctx, prefixes, nil)
}

func (b *backend) ReadWithout(ctx context.Context, prefixes, folders []string) (backends.State, error) {
	if backends.IsFresh(ctx) {
		// The master is ahead of a replica that is being watched, which must not then seem to have lost writes.
		b = &backend{timings: b.timings, layout: b.layout, nodes: b.nodes, master: b.master, login: b.login, files: b.files, log: b.log}
	}
	s, err := b.connect(ctx)
	if err != nil {
		return backends.State{}, b.failed(ctx, err)
	}
	defer s.close()
	s.omitted = b.folders(folders)
	m, err := s.load(ctx, b.targets(prefixes))
	if err != nil {
		return backends.State{}, b.failed(ctx, err)
	}
	return m.state(), nil
}

func (b *backend) Watch(ctx context.Context, prefixes []string, sink backends.Sink) error {
	return b.WatchWithout(ctx, prefixes, nil, sink)
}

func (b *backend) WatchWithout(ctx context.Context, prefixes, folders []string, sink backends.Sink) error {
	s, err := b.connect(ctx)
	if err == nil {
		defer s.close()
		s.omitted = b.folders(folders)
		err = s.watch(ctx, b.targets(prefixes), sink)
	}
	return b.failed(ctx, err)
}

// failed returns the error of a call that err has ended.
func (b *backend) failed(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	b.lineage.noteOutage()
	return err
}

// Close has nothing to do, since no connection outlives its call.
func (b *backend) Close() error { return nil }
