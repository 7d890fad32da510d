// Package zookeeper is the backend that reads and watches ZooKeeper's tree.
package zookeeper

import (
	"cmp"
	"context"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/internal/connect"
	"github.com/confd/confd/internal/keypath"
	"github.com/confd/confd/memkv"
)

// Config says how to reach ZooKeeper.
type Config struct {
	// Nodes are servers, as HOST:PORT. None means 127.0.0.1:2181.
	Nodes []string
	// Username and Password are for the digest scheme. PasswordFile beats
	// Password, and is read for each connection.
	Username, Password, PasswordFile string
	// Log may be nil.
	Log *slog.Logger
}

var store = &connect.Store{
	Name: "ZooKeeper", Port: "2181", BadPath: func(path string) bool { return path != "" },
	Forms: "write HOST:PORT, and give any path to -prefix",
}

type backend struct {
	nodes    []connect.Node
	username string
	password connect.Credential
	log      *slog.Logger
	missing  sync.Map // of the roots that were warned of
	// silence is how long a server may say nothing.
	silence time.Duration
	// settleFor is how long to go on reading a changing tree in the hope of one whole moment.
	settleFor time.Duration
	// probeEvery is the gap between a watch's looks for changed ACLs.
	probeEvery time.Duration
	past       past
}

// New returns a backend that is also a [backends.Watcher] and a [backends.Layout].
// It does not connect.
func New(c Config) (backends.Backend, error) {
	b := &backend{
		username: c.Username, password: connect.Credential{Text: c.Password, File: c.PasswordFile, Flag: "-password-file"},
		log: cmp.Or(c.Log, slog.New(slog.DiscardHandler)), silence: 6 * time.Second, settleFor: time.Second,
		probeEvery: 5 * time.Second, past: past{created: map[string]int64{}},
	}
	if (b.username != "") != b.password.Given() {
		b.log.Warn("Not logging in to ZooKeeper, which needs both -username and -password or -password-file")
		b.username, b.password = "", connect.Credential{}
	}
	_, err := b.password.Read()
	if err != nil {
		return nil, err
	}
	if b.nodes, err = store.ParseAll(c.Nodes, false); err != nil {
		return nil, err
	}
	return b, nil
}

func (b *backend) Read(ctx context.Context, prefixes []string) (backends.State, error) {
	s, err := b.connect(ctx)
	if err != nil {
		return backends.State{}, err
	}
	defer s.close()
	return newTree(s, prefixes).load()
}

// Watch never resumes a session: a new one, and a new read, are the one cure
// for a lost connection, an expired session and a wiped server alike.
func (b *backend) Watch(ctx context.Context, prefixes []string, sink backends.Sink) error {
	s, err := b.connect(ctx)
	if err != nil {
		return err
	}
	defer s.close()
	t := newTree(s, prefixes)
	state, err := t.load()
	if err != nil {
		return err
	}
	sink.Replace(state)
	p, probes := &prober{tree: t}, time.NewTicker(b.probeEvery)
	defer probes.Stop()
	for {
		var todo map[string]stale
		select {
		case <-s.ctx.Done():
			return s.blame(s.ctx.Err())
		case <-s.woken:
			todo = s.take()
		case <-probes.C:
			todo, err = p.probe()
		}
		if err == nil {
			err = t.settle(todo)
		}
		if err != nil {
			return s.blame(err)
		}
		// No event tells when access is back, so the feed must take over and retry.
		failed := t.failed()
		for _, prefix := range prefixes {
			if failed[prefix] != nil && state.Failed[prefix] == nil {
				return failed[prefix]
			}
		}
		backends.ApplyAt(sink, t.revision(), t.changes())
	}
}

// root returns the node that prefix names. A final "/*" means nothing.
func root(prefix string) string { return cmp.Or(strings.TrimSuffix(prefix, "/*"), "/") }

func (*backend) Spans(prefix string) []memkv.Span {
	return []memkv.Span{{Text: root(prefix), Exact: true}, {Text: keypath.Folder(root(prefix))}}
}

func (*backend) Key(name string) string { return name }

// Close has nothing to release: a session lasts for one Read or Watch.
func (*backend) Close() error { return nil }
