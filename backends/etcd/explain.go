package etcd

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/internal/connect"
)

var (
	errSilent  = errors.New("no answer")
	errLost    = errors.New("the connection was lost")
	errRewound = errors.New("its revision went back, as after a wipe or a restore")
	errNotEtcd = errors.New("the server does not speak etcd's v3 API, and etcd's v2 API is not supported; check -node, -scheme and -backend")
)

// lasting marks a failure that trying again within seconds will not cure.
type lasting struct{ error }

func (l lasting) Unwrap() error { return l.error }

func refusal(text string) error { return backends.Mark(backends.ErrRefused, errors.New(text)) }

// explain turns the failure of a call into its cause and fix. The words stay
// the same while the cause does, so that the feed logs them once.
func (s *session) explain(err error) error {
	switch {
	case errors.Is(err, errSilent):
		return s.explainNetwork(s.node, context.DeadlineExceeded)
	case errors.Is(err, rpctypes.ErrAuthFailed):
		return lasting{refusal("wrong user name or password; check -username and -password")}
	case needsLogin(err) && s.username == "":
		return lasting{refusal("it requires a login; give -username and -password")}
	case needsLogin(err):
		return refusal("it does not accept the token of its own login; check -username, and that all members have the same --auth-token")
	case errors.Is(err, rpctypes.ErrNoLeader):
		return errors.New("it has no leader; check that most of the cluster's members are up and can reach each other")
	case errors.Is(err, rpctypes.ErrCompacted):
		return errors.New("it compacted revisions that confd had yet to read")
	case errors.Is(err, rpctypes.ErrPermissionDenied):
		return refusal("permission denied for keys that were readable before; check the roles of -username")
	case errors.Is(err, rpctypes.ErrFutureRev):
		return errRewound
	}
	if _, fromEtcd := errors.AsType[rpctypes.EtcdError](err); fromEtcd {
		return err
	}
	if st, ok := status.FromError(err); ok {
		return s.explainStatus(st)
	}
	return err
}

// explainStatus looks at the wire for what lies behind an error of gRPC's own.
func (s *session) explainStatus(st *status.Status) error {
	const settingsFrame = 4 // the fourth byte from any HTTP/2 server
	greeting, err := s.wire.history()
	switch code := st.Code(); {
	case len(greeting) == 4 && greeting[3] != settingsFrame:
		return lasting{errNotEtcd}
	case code == codes.Unavailable && s.served.Load():
		return errLost
	case code == codes.Unavailable && (err != nil || len(greeting) == 0):
		if err == nil {
			err = io.EOF // A write failed first.
		}
		return s.explainNetwork(s.node, err)
	case !s.served.Load() && isForeign(st):
		return lasting{errNotEtcd}
	default:
		return fmt.Errorf("%s: %.200q", code, st.Message())
	}
}

// isForeign reports whether st is what gRPC makes of a web server's reply, or of another gRPC service's.
func isForeign(st *status.Status) bool {
	switch st.Code() {
	case codes.Unimplemented, codes.Unknown, codes.Internal, codes.Unauthenticated, codes.PermissionDenied:
		return !strings.HasPrefix(st.Message(), "etcdserver:")
	default:
		return false
	}
}

// explainNetwork explains a failure to connect, or to get a first answer.
func (b *backend) explainNetwork(n node, err error) error {
	if cause := connect.ExplainTLS(err); cause != nil {
		return lasting{cause}
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return lasting{errors.New("the server does not speak TLS; give -node an http:// address")}
	}
	if cause := connect.Unreached("etcd", err); cause != nil {
		return cause
	}
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		return fmt.Errorf("no answer for %s; check -node and the network, and that etcd is running and has a leader", b.silence)
	}
	if n.tls {
		return errors.New("the server closed the connection without an answer; if it has no TLS give -node an http:// address, or else check -client-cert")
	}
	return errors.New("the server closed the connection without an answer; if it needs TLS, give -node an https:// address")
}
