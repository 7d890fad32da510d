package kubernetes

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/internal/connect"
)

var errNotKubernetes = errors.New("the answer is not from a Kubernetes API server; check the server in the kubeconfig")

// status is the server's account of a failure. Its message may quote a value, and is never shown.
type status struct {
	Code            int
	Reason, Message string
	// pause is how long the server asks to be left alone.
	pause time.Duration
	text  string
}

func (s status) Error() string { return s.text }

// hasCode reports whether the server has answered with that code.
func hasCode(err error, code int) bool {
	s, _ := errors.AsType[status](err)
	return s.Code == code
}

// isAbsent reports whether the API server, and not some proxy, has said that there is no such object.
func isAbsent(err error) bool {
	s, _ := errors.AsType[status](err)
	return s.Code == http.StatusNotFound && s.Reason == "NotFound"
}

func (s status) explain(r request, namespace string) error {
	what := fmt.Sprintf("%s %s", r.verb, r.resource)
	if r.name != "" {
		what += fmt.Sprintf(" named %q", r.name)
	}
	what += fmt.Sprintf(" in the namespace %q", namespace)
	switch {
	case s.Code == http.StatusUnauthorized:
		s.text = "the credentials were refused; renew those in the kubeconfig, or check the pod's service account"
	case s.Code == http.StatusForbidden && r.body != nil && !strings.Contains(s.Message, "cannot "+r.verb):
		s.text = fmt.Sprintf("permission denied to %s; check its quota and admission rules, and that it is not being deleted", what)
	case s.Code == http.StatusForbidden:
		s.text = fmt.Sprintf("permission denied to %s; add the verb %q on %q to this account's Role", what, r.verb, r.resource)
	default:
		s.text = fmt.Sprintf("cannot %s: the answer is %d %s", what, s.Code, http.StatusText(s.Code))
		return s
	}
	return backends.Mark(backends.ErrRefused, s)
}

// explain words a failure of the connection so that it reads the same for as long as its cause stays. Those of
// package connect point to flags which this backend does not have.
func explain(err error) error {
	_, syntax := errors.AsType[*json.SyntaxError](err)
	_, shape := errors.AsType[*json.UnmarshalTypeError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	_, unresolved := errors.AsType[*net.DNSError](err)
	invalid, isInvalid := errors.AsType[x509.CertificateInvalidError](err)
	unverified, isUnverified := errors.AsType[*tls.CertificateVerificationError](err)
	op, network := errors.AsType[*net.OpError](err)
	call, isCall := errors.AsType[*os.SyscallError](err)
	switch {
	case errors.Is(err, connect.ErrSilent):
		return fmt.Errorf("%w; check the network, the API server and any exec plugin of the kubeconfig", err)
	case syntax, shape, notTLS, strings.Contains(err.Error(), "malformed HTTP"): // Those texts quote the reply.
		return errNotKubernetes
	case unresolved:
		return errors.New("its name does not resolve; check the server in the kubeconfig")
	case isInvalid && invalid.Reason == x509.Expired:
		return fmt.Errorf("%w: the server's certificate has expired or is not yet valid; renew it, or check the clock", connect.ErrUnverified)
	case isUnverified:
		return fmt.Errorf("%w: %w; check the server and its certificate-authority in the kubeconfig", connect.ErrUnverified, unverified.Err)
	case network && op.Op == "proxyconnect":
		return errors.New("the proxy cannot be reached; check HTTPS_PROXY, or put the API server in NO_PROXY")
	case network && op.Op == "dial" && isCall:
		return fmt.Errorf("%w; check that the API server is running", call.Err)
	case strings.HasPrefix(err.Error(), "getting credentials"):
		return err
	}
	return fmt.Errorf("%w; if this keeps happening, check the network and the API server's log", connect.ErrLost)
}
