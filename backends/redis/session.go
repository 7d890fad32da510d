package redis

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/internal/connect"
)

// session is the connections of one call.
type session struct {
	*backend
	// omitted begins the names that its call does without.
	omitted stems
	// servers hold the data between them. Only a cluster has several.
	servers []*server
	// sentinel, if any, named servers[0].
	sentinel *conn

	mu    sync.Mutex
	conns []*conn
}

// connect returns a session through the first node that works. For a [backends.Fresh] context, a replica does not.
func (b *backend) connect(ctx context.Context) (*session, error) {
	return connect.First(ctx, b.nodes, func(ctx context.Context, n node) (*session, error) {
		s := &session{backend: b}
		err := s.enter(ctx, n)
		if err == nil && backends.IsFresh(ctx) && slices.ContainsFunc(s.servers, func(sv *server) bool { return sv.replica }) {
			err = n.blame(errors.New("it is a replica, and a rollout needs the master; add the master as another -node"))
		}
		if err != nil {
			s.close()
			return nil, err
		}
		return s, nil
	}, (*session).close)
}

// enter finds the servers, starting from n.
func (s *session) enter(ctx context.Context, n node) error {
	given := n
	n.login = s.login.or(n.login)
	if s.master != "" {
		addr, err := s.enterSentinel(ctx, given)
		if err != nil {
			return err
		}
		n = n.peer(addr)
	}
	first, err := s.openServer(ctx, n)
	switch {
	case err != nil:
		return err
	case first.cluster:
		return s.enterCluster(ctx, first)
	case first.replica && s.master != "":
		return n.blame(errors.New("the Sentinel calls it the master, but it is a replica, as during a failover"))
	}
	s.servers = []*server{first}
	return nil
}

// enterSentinel returns the master's address. Sentinels often lack the master's
// users, so n gets the master's login only if it has none and asks for one.
func (s *session) enterSentinel(ctx context.Context, n node) (addr string, err error) {
	n.db = 0
	for _, n.login = range []login{n.login, s.login.or(n.login)} {
		if s.sentinel, err = s.open(ctx, n); err != nil {
			return "", err
		}
		addr, err = s.askSentinel(ctx)
		if r, _ := errors.AsType[*refusal](err); !r.is("NOAUTH") {
			break
		}
	}
	return addr, err
}

func (s *session) askSentinel(ctx context.Context) (string, error) {
	answer, err := s.sentinel.do(ctx, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", s.master)
	if r, _ := errors.AsType[*refusal](err); r.is("ERR unknown command") {
		return "", s.sentinel.blame(errors.New("it is not a Sentinel; give -node a Sentinel's address, or drop -sentinel-master"))
	}
	if err != nil {
		return "", err
	}
	addr := answer.list()
	if len(addr) != 2 {
		return "", s.sentinel.blame(fmt.Errorf("the Sentinel knows no master named %q; check -sentinel-master", s.master))
	}
	return net.JoinHostPort(addr[0].text(), addr[1].text()), nil
}

// verify fails unless the servers are still the right ones to read. It also
// reports whether, since it last ran, their data may have changed unannounced.
func (s *session) verify(ctx context.Context) (stale bool, err error) {
	if s.sentinel != nil {
		addr, err := s.askSentinel(ctx)
		if err != nil {
			return false, err
		}
		if old := s.servers[0]; addr != old.Addr {
			return false, old.blame(fmt.Errorf("the master has moved to %s", addr))
		}
	}
	for _, sv := range s.servers {
		was := sv.status
		if err := sv.inspect(ctx); err != nil {
			return false, err
		}
		if sv.replica != was.replica || sv.owners != was.owners {
			return false, sv.blame(errors.New("its role or the cluster's masters have changed"))
		}
		stale = stale || !sv.origin.continues(was.origin)
	}
	return stale, nil
}

// open returns a connection that closes with s.
func (s *session) open(ctx context.Context, n node) (*conn, error) {
	c, err := s.dial(ctx, n)
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.conns = append(s.conns, c)
	}
	return c, err
}

func (s *session) close() {
	for _, c := range s.conns {
		c.close()
	}
}
