package connect

import (
	"errors"
	"fmt"
	"net"
	"os"
)

// Unreached returns the cause and the fix if err is a name that does not resolve or a
// connection that the system could not make, and otherwise nil. It leaves out local
// ports and resolvers, which would make each retry look like news.
func Unreached(store string, err error) error {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return errors.New("its name does not resolve; check -node")
	}
	op, ok := errors.AsType[*net.OpError](err)
	if !ok || op.Op != "dial" || op.Timeout() {
		return nil
	}
	cause := op.Err
	if call, ok := errors.AsType[*os.SyscallError](cause); ok {
		cause = call.Err
	}
	return fmt.Errorf("%w; check -node, and that %s is running", cause, store)
}
