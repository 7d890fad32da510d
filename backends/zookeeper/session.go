package zookeeper

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/confd/confd/backends/internal/connect"
)

var (
	errTurnedAway   = errors.New("the server closed the connection without an answer; check -node, and that ZooKeeper has a quorum and is within maxClientCnxns")
	errNotZooKeeper = errors.New("the server does not speak ZooKeeper's protocol without TLS; check -node and -backend")
)

// session is one connection to one server. It ends when that does.
type session struct {
	*backend
	node connect.Node
	conn *zk.Conn
	// ctx ends with the session, and its cause says why. Calls then fail.
	ctx     context.Context
	end     context.CancelCauseFunc
	running sync.WaitGroup
	// zxid is the last transaction that the server is known to have applied. Pings keep it fresh.
	zxid atomic.Int64

	// woken receives when fired is no longer empty.
	woken chan struct{}
	mu    sync.Mutex
	fired map[string]stale
}

// connect returns a session, which ends with ctx, with a server chosen at random.
func (b *backend) connect(ctx context.Context) (*session, error) {
	first := rand.N(len(b.nodes))
	nodes := slices.Concat(b.nodes[first:], b.nodes[:first])
	return connect.First(ctx, nodes, func(attempt context.Context, node connect.Node) (*session, error) {
		s := &session{backend: b, node: node, woken: make(chan struct{}, 1), fired: map[string]stale{}}
		s.ctx, s.end = context.WithCancelCause(ctx)
		// Once there is a session, the library's own pings and deadline take over.
		attempt, done := connect.NewWatchdog(b.silence).Guard(attempt)
		defer done(nil) //nolint:errcheck // The session's context has the cause.
		defer context.AfterFunc(attempt, func() { s.end(context.Cause(attempt)) })()
		if err := s.blame(s.open()); err != nil {
			s.close()
			return nil, err
		}
		return s, nil
	}, (*session).close)
}

func (s *session) open() error {
	password, err := s.password.Read()
	if err != nil {
		return err
	}
	socket, err := new(net.Dialer).DialContext(s.ctx, s.node.Network, s.node.Addr)
	if err != nil {
		return err
	}
	w := &wire{Conn: socket, session: s}
	// The library pings, and gives up after two thirds of the session's timeout.
	conn, events, err := zk.Connect([]string{s.node.Addr}, s.silence*3/2, zk.WithHostProvider(w), zk.WithDialer(w.dial),
		zk.WithEventCallback(s.notice), zk.WithLogger(w), zk.WithLogInfo(false))
	if err != nil {
		socket.Close()
		return err
	}
	s.conn = conn
	s.running.Go(func() {
		<-s.ctx.Done()
		// A healthy server gets a moment to hear that the session is over.
		hangUp := time.AfterFunc(100*time.Millisecond, func() { socket.Close() })
		conn.Close()
		hangUp.Stop()
		socket.Close()
		for range events { //nolint:revive // It is closed when the library has stopped.
		}
	})
	if s.username != "" {
		if err := conn.AddAuth("digest", []byte(s.username+":"+password)); err != nil {
			return err
		}
	}
	_, err = conn.Sync("/") // A follower may lag.
	return err
}

func (s *session) close() {
	s.end(context.Canceled)
	s.running.Wait()
}

// notice is called for each event before any later reply is delivered.
func (s *session) notice(e zk.Event) {
	what := staleData | staleChildren
	switch e.Type {
	case zk.EventNodeCreated, zk.EventNodeDeleted:
	case zk.EventNodeDataChanged:
		what = staleData
	case zk.EventNodeChildrenChanged:
		what = staleChildren
	default:
		if e.State == zk.StateDisconnected || e.State == zk.StateExpired {
			s.end(connect.ErrLost)
		}
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fired[e.Path] |= what
	select {
	case s.woken <- struct{}{}:
	default:
	}
}

// take returns the watches that have fired since it was last called.
func (s *session) take() map[string]stale {
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case <-s.woken:
	default:
	}
	fired := s.fired
	s.fired = map[string]stale{}
	return fired
}

// blame names the server, the cause and the fix. Once the session has ended,
// the cause is why it did, since the library only says that it is closed.
func (s *session) blame(err error) error {
	if err == nil {
		return nil
	}
	switch {
	case errors.Is(err, zk.ErrAuthFailed): // The server then hangs up too.
		err = connect.Refusal("it refused the login; check -username and -password, and that it allows the digest scheme")
	case s.ctx.Err() != nil:
		err = context.Cause(s.ctx)
	}
	return s.node.Blame(s.node.Explain(err))
}
