package redis

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/internal/connect"
)

var (
	errLost     = errors.New("the connection was lost")
	errSilent   = errors.New("no answer in time; check -node and the network, and that Redis is running")
	errNotRedis = errors.New("the server does not speak Redis's protocol; check -node and -backend")
	errMoving   = errors.New("the cluster's slots are moving; if this lasts, run redis-cli --cluster check")
)

// explained marks an error that already names its cause and fix.
type explained struct{ error }

// refusal is an error reply.
type refusal struct{ command, text string }

// is reports whether r, which may be nil, starts with one of the codes.
func (r *refusal) is(codes ...string) bool {
	for _, code := range codes {
		if r != nil && strings.HasPrefix(r.text, code) {
			return true
		}
	}
	return false
}

func (r *refusal) wrongPassword() bool {
	return r.is("WRONGPASS", "ERR invalid password", "ERR AUTH", "ERR Client sent AUTH")
}

func (r *refusal) wrongDatabase() bool {
	return r.is("ERR DB index", "ERR invalid DB index", "ERR SELECT is not allowed") || strings.Contains(r.text, "'select'")
}

// endsConnection reports whether r refuses the client rather than a command.
func (r *refusal) endsConnection() bool {
	return r.wrongPassword() || r.wrongDatabase() || r.is("NOAUTH", "DENIED", "ERR max number of clients")
}

// Is makes a refusal of the login, or for lack of a right, a [backends.ErrRefused].
func (r *refusal) Is(target error) bool {
	return target == backends.ErrRefused && (r.wrongPassword() || r.is("NOAUTH", "NOPERM", "DENIED"))
}

// forbidden is the error for a right that the user lacks.
func forbidden(format string, args ...any) error {
	return backends.Mark(backends.ErrRefused, fmt.Errorf(format, args...))
}

// Error gives the cause and the fix, in words that stay the same while the cause does.
func (r *refusal) Error() string {
	switch {
	case r.wrongPassword():
		return "wrong user name or password; check -username and -password"
	case r.is("NOAUTH"):
		return "it requires a login; give -password or -password-file, and -username for an ACL user"
	case r.is("NOPERM") && r.wrongDatabase():
		return "permission denied for SELECT; grant the user +select, or change -username"
	case r.wrongDatabase():
		return "it has no such database; check the number that ends -node"
	case r.is("NOPERM"):
		return fmt.Sprintf("permission denied for %s; grant it to the user, or change -username", r.command)
	case r.is("DENIED"):
		return "it is in protected mode; set a password on the server and give -password"
	case r.is("LOADING"):
		return "it is still loading its data"
	case r.is("MOVED", "ASK", "TRYAGAIN"):
		return errMoving.Error()
	}
	// What follows a quote may be our own arguments, the password among them.
	text := r.text[:strings.IndexAny(r.text+"'", "'`\"")]
	return fmt.Sprintf("it refused %s: %.200s", r.command, strings.TrimSpace(text))
}

// refused reports whether err is a server's refusal of one command.
func refused(err error) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && !r.endsConnection()
}

func isClosed(err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return !op.Timeout() && (op.Op == "read" || op.Op == "write")
	}
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, errLost)
}

// explainNetwork explains a failure to connect or to get an answer. It never
// quotes the library, which quotes what it cannot parse.
func explainNetwork(n node, err error) error {
	if _, ok := errors.AsType[explained](err); ok || errors.Is(err, context.Canceled) {
		return err
	}
	if cause := connect.ExplainTLS(err); cause != nil {
		return cause
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return errors.New("the server does not speak TLS; give -node a redis:// address and no certificates")
	}
	if cause := connect.Unreached("Redis", err); cause != nil {
		return cause
	}
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		if n.tls { // a Redis without TLS waits for the end of the line
			return fmt.Errorf("%w with TLS on this port", errSilent)
		}
		return errSilent
	}
	switch {
	case !isClosed(err) && !n.tls:
		return fmt.Errorf("%w, and if it needs TLS write rediss://", errNotRedis)
	case !isClosed(err):
		return errNotRedis
	case n.tls:
		return errors.New("the server closed the connection without an answer; if it has no TLS give -node a redis:// address, or else check -client-cert")
	default:
		return errors.New("the server closed the connection without an answer; if it needs TLS, give -node a rediss:// address")
	}
}
