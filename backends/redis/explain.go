package redis

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/internal/connect"
)

var (
	errNotRedis = errors.New("the server does not speak Redis's protocol; check -node and -backend")
	errMoving   = errors.New("the cluster's slots are moving; if this lasts, run redis-cli --cluster check")
)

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

// isInterrupted reports whether err says that confd itself has ended an exchange.
func isInterrupted(err error) bool {
	return errors.Is(err, connect.ErrSilent) || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}
