package etcd

import (
	"errors"
	"fmt"
	"strings"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/internal/connect"
)

var (
	errRewound = errors.New("its revision went back, as after a wipe or a restore")
	errNotEtcd = errors.New("the server does not speak etcd's v3 API, and etcd's v2 API is not supported; check -node, -scheme and -backend")
)

// isLasting reports whether trying again within seconds will not cure err.
func isLasting(err error) bool {
	return errors.Is(err, backends.ErrRefused) || errors.Is(err, errNotEtcd) || errors.Is(err, connect.ErrUnverified) || errors.Is(err, connect.ErrNoTLS) ||
		errors.Is(err, connect.ErrCredential)
}

// explain turns the failure of a call into its cause and fix. The words stay
// the same while the cause does, so that the feed logs them once.
func (s *session) explain(err error) error {
	switch {
	case errors.Is(err, connect.ErrSilent):
		return fmt.Errorf("%w; check -node and the network, and that etcd is running and has a leader", err)
	case errors.Is(err, rpctypes.ErrAuthFailed):
		return connect.Refusal("wrong user name or password; check -username and -password")
	case needsLogin(err) && s.username == "":
		return connect.Refusal("it requires a login; give -username and -password")
	case needsLogin(err):
		return connect.Refusal("it does not accept the token that it issued at login; check -username, and that all members have the same --auth-token")
	case errors.Is(err, rpctypes.ErrNoLeader):
		return errors.New("it has no leader; check that most of the cluster's members are up and can reach each other")
	case errors.Is(err, rpctypes.ErrCompacted):
		return errors.New("it compacted revisions that confd had not read yet")
	case errors.Is(err, rpctypes.ErrPermissionDenied):
		return connect.Refusal("permission denied for keys that were readable before; check the roles of -username")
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
	greeting := s.wire.Greeting()
	switch code := st.Code(); {
	case len(greeting) == 4 && greeting[3] != settingsFrame:
		return errNotEtcd
	case code == codes.Unavailable && (s.served.Load() || len(greeting) == 0):
		return s.wire.WhyClosed()
	case !s.served.Load() && isForeign(st):
		return errNotEtcd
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
