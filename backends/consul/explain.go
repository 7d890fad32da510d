package consul

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/hashicorp/consul/api"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/internal/connect"
)

var (
	errSilent    = errors.New("no answer")
	errTooLarge  = errors.New("the reply is too large")
	errNotConsul = errors.New("the reply is not from Consul's HTTP API; check -node, -scheme and -backend")
)

// refusal is the error for credentials or access that Consul has refused.
func refusal(format string, args ...any) error {
	return backends.Mark(backends.ErrRefused, fmt.Errorf(format, args...))
}

// isDenied reports whether err is an access rule's refusal, as opposed to a bad token.
func isDenied(err error) bool {
	status, ok := errors.AsType[api.StatusError](err)
	return ok && status.Code == http.StatusForbidden && strings.Contains(status.Body, "Permission denied")
}

// isBadName reports whether Consul refuses the name of the key that was asked for. 1.21.5 does so with a 500.
func isBadName(err error) bool {
	status, ok := errors.AsType[api.StatusError](err)
	return ok && (status.Code == http.StatusBadRequest || strings.Contains(status.Body, "invalid key name"))
}

// explain turns a failure into its cause and fix. The words stay the same while
// the cause does, so that the feed logs them once. No reply is quoted: it may hold anything.
func (s *session) explain(err error) error {
	if status, ok := errors.AsType[api.StatusError](err); ok {
		return s.explainStatus(status)
	}
	_, syntax := errors.AsType[*json.SyntaxError](err)
	_, shape := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case syntax || shape || strings.Contains(err.Error(), "malformed HTTP"):
		return errNotConsul
	case errors.Is(err, errSilent):
		return fmt.Errorf("no answer for %s; check -node and the network, and that Consul is running", s.silence)
	}
	return explainNetwork(err)
}

func (s *session) explainStatus(status api.StatusError) error {
	says := func(text string) bool { return strings.Contains(status.Body, text) }
	switch {
	case says("ACL not found"):
		return refusal("it does not know the token; check -auth-token, -auth-token-file or CONSUL_HTTP_TOKEN")
	case says("No path to datacenter"):
		return fmt.Errorf("it has no path to the datacenter %q; check -datacenter", s.datacenter)
	case says("No cluster leader"), says("No known Consul servers"):
		return errors.New("it has no leader; check that most of the servers are up and that the agent can reach them")
	case says("HTTP request to an HTTPS server"):
		return errors.New("it needs TLS; give -node an https:// address")
	case status.Code == http.StatusUnauthorized:
		return refusal("the login was refused or is missing; check -username and -password")
	case status.Code == http.StatusForbidden:
		return refusal("access is forbidden; check -auth-token, and the rules of any proxy at -node")
	default:
		return fmt.Errorf("it answered %d %s; check -node and that server's log", status.Code, http.StatusText(status.Code))
	}
}

func explainNetwork(err error) error {
	if cause := connect.ExplainTLS(err); cause != nil {
		return cause
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok || errors.Is(err, http.ErrSchemeMismatch) {
		return errors.New("the server does not speak TLS; check -node, -scheme and CONSUL_HTTP_SSL")
	}
	if cause := connect.Unreached("Consul", err); cause != nil {
		return cause
	}
	op, network := errors.AsType[*net.OpError](err)
	if network && op.Op == "dial" {
		return errors.New("the connection timed out; check -node and the network")
	}
	if network || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the connection was lost; if it always is, check -node, -scheme and -client-cert")
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		return request.Err // The URL holds an index, which changes.
	}
	return err
}
