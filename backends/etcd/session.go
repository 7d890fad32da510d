package etcd

import (
	"context"
	"errors"
	"math"
	"sync/atomic"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/confd/confd/backends/internal/connect"
)

const (
	largestReply = math.MaxInt32 // etcd's own limit
	// loginsPerCall allows for access rules that change again just after a login.
	loginsPerCall = 3
)

// session is one connection to one member. It never retries or reconnects: once
// it has failed, it is replaced.
type session struct {
	*backend
	node connect.Node
	wire *connect.Conn
	conn *grpc.ClientConn
	kv   clientv3.KV

	token atomic.Value // a string
	// served is set once the server has proved to be etcd.
	served atomic.Bool
}

// connect returns a session that has logged in, if there is a password.
func (b *backend) connect(ctx context.Context, n connect.Node) (*session, error) {
	w, conn, err := b.dial(ctx, n)
	if err != nil {
		return nil, err
	}
	s := &session{backend: b, node: n, wire: w, conn: conn, kv: clientv3.NewKVFromKVClient(pb.NewKVClient(conn), nil)}
	s.token.Store("")
	if err := s.login(ctx); err != nil {
		defer s.close()
		return nil, s.explain(err)
	}
	return s, nil
}

func (s *session) close() {
	// The wire goes first, or gRPC would wait to say goodbye to a hung server.
	s.wire.Close()
	s.conn.Close()
}

// login sends no old token along: etcd 3.4 refuses a login that carries an expired one.
func (s *session) login(ctx context.Context) error {
	if s.username == "" {
		return nil
	}
	password, err := s.password.Read()
	if err != nil {
		return err
	}
	ctx, done := s.wire.Guard(clientv3.WithRequireLeader(ctx))
	reply, err := clientv3.NewAuthFromAuthClient(pb.NewAuthClient(s.conn), nil).Authenticate(ctx, s.username, password)
	switch err = done(err); {
	case err == nil:
		s.token.Store(reply.Token)
	case errors.Is(err, rpctypes.ErrAuthNotEnabled):
		s.token.Store("")
	default:
		return err
	}
	return nil
}

// outgoing adds the token, and makes a member without a leader say so instead of hanging.
func (s *session) outgoing(ctx context.Context) context.Context {
	if token := s.token.Load().(string); token != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, rpctypes.TokenFieldNameGRPC, token)
	}
	return clientv3.WithRequireLeader(ctx)
}

// get makes linearizable reads in one round trip.
func (s *session) get(ctx context.Context, reads ...clientv3.Op) (*clientv3.TxnResponse, error) {
	return s.txn(ctx, nil, reads...)
}

// txn logs in again if the token has lapsed. etcd has then done nothing, so even a write may be repeated.
func (s *session) txn(ctx context.Context, conditions []clientv3.Cmp, ops ...clientv3.Op) (*clientv3.TxnResponse, error) {
	for logins := 0; ; logins++ {
		call, done := s.wire.Guard(s.outgoing(ctx))
		reply, err := s.kv.Txn(call).If(conditions...).Then(ops...).Commit()
		if err = done(err); err == nil {
			s.served.Store(true)
		}
		if !needsLogin(err) || s.username == "" || logins == loginsPerCall {
			return reply, err
		}
		if err := s.login(ctx); err != nil {
			return nil, err
		}
	}
}

func needsLogin(err error) bool {
	return errors.Is(err, rpctypes.ErrInvalidAuthToken) || errors.Is(err, rpctypes.ErrAuthOldRevision) ||
		errors.Is(err, rpctypes.ErrUserEmpty)
}
