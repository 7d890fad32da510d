package connect

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/confd/confd/backends"
)

// These are among the causes that [Node.Explain] gives.
var (
	ErrLost       = errors.New("the connection was lost")
	ErrNoTLS      = errors.New("the server does not speak TLS")
	ErrUnverified = errors.New("TLS verification failed")
)

// Refusal returns an error that is a [backends.ErrRefused].
func Refusal(format string, args ...any) error {
	return backends.Mark(backends.ErrRefused, fmt.Errorf(format, args...))
}

// Join is [errors.Join] on one line.
func Join(errs ...error) (all error) {
	for _, err := range errs {
		if all == nil {
			all = err
		} else if err != nil {
			all = fmt.Errorf("%w; %w", all, err)
		}
	}
	return all
}

// Explain returns the cause and the fix for a failure of the network, and any other error as it is.
// The words stay the same while the cause does, so that the feed logs them once.
func (n Node) Explain(err error) error {
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	if cause := cmp.Or(explainTLS(err), Unreached(n.store.Name, err)); cause != nil {
		return cause
	}
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	op, network := errors.AsType[*net.OpError](err)
	switch {
	case notTLS, errors.Is(err, http.ErrSchemeMismatch):
		return fmt.Errorf("%w; %s", ErrNoTLS, n.store.WithoutTLS)
	case strings.Contains(err.Error(), "malformed HTTP"): // The rest of that text quotes the reply.
		return fmt.Errorf("the server does not speak HTTP, so it is not %s; check -node and -backend", n.store.Name)
	case network && op.Op == "proxyconnect":
		return errors.New("the proxy cannot be reached; check HTTP_PROXY and HTTPS_PROXY, or put the host of -node in NO_PROXY")
	case network && op.Timeout():
		return n.Explain(ErrSilent)
	case errors.Is(err, ErrSilent) && n.TLS: // A server without TLS may wait for the end of the line.
		return fmt.Errorf("%w; check -node and the network, and that %s is running with TLS on this port", err, n.store.Name)
	case errors.Is(err, ErrSilent):
		return fmt.Errorf("%w; check -node and the network, and that %s is running", err, n.store.Name)
	case network, isClosed(err):
		return fmt.Errorf("%w; if this keeps happening, check -node and that server's log", ErrLost)
	}
	return err
}

// isClosed reports whether err says that a connection has ended.
func isClosed(err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return !op.Timeout() && (op.Op == "read" || op.Op == "write")
	}
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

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

// explainTLS returns the cause and the fix if err says that one side refused the
// other's certificate, and otherwise nil. The server's refusal is a [backends.ErrRefused].
func explainTLS(err error) error {
	if wrong, ok := errors.AsType[x509.HostnameError](err); ok {
		return fmt.Errorf("%w: %w; give -node a name that the certificate holds", ErrUnverified, wrong)
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		// The library's text holds the present time, so that each retry would be logged as news.
		return fmt.Errorf("%w: the server's certificate has expired or is not yet valid; renew it, or check the clock", ErrUnverified)
	}
	if failed, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%w: %w; give -client-ca-keys the certificate of the server's CA", ErrUnverified, failed.Err)
	}
	// crypto/tls reports the peer's alerts under this name.
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" {
		err := fmt.Errorf("the server refused the TLS handshake (%w); check -client-cert and -client-key", alert.Err)
		if aboutClient(alert.Err.Error()) {
			return backends.Mark(backends.ErrRefused, err)
		}
		return err
	}
	return nil
}

// aboutClient tells a refused certificate from the server's own trouble, by the alert's text:
// crypto/tls exports no more. Before TLS 1.3, a missing certificate is a "handshake failure".
func aboutClient(alert string) bool {
	return strings.Contains(alert, "certificate") || strings.Contains(alert, "access denied") || strings.Contains(alert, "handshake failure")
}
