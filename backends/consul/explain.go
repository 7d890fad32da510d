package consul

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/hashicorp/consul/api"

	"github.com/confd/confd/backends/internal/connect"
)

var errNotConsul = errors.New("the reply is not from Consul's HTTP API; check -node, -scheme and -backend")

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
	if syntax || shape {
		return errNotConsul
	}
	return s.node.Explain(err)
}

func (s *session) explainStatus(status api.StatusError) error {
	says := func(text string) bool { return strings.Contains(status.Body, text) }
	switch {
	case says("ACL not found"):
		return connect.Refusal("it does not recognize the token; check -auth-token, -auth-token-file or CONSUL_HTTP_TOKEN")
	case says("No path to datacenter"):
		return fmt.Errorf("it has no path to the datacenter %q; check -datacenter", s.datacenter)
	case says("No cluster leader"), says("No known Consul servers"):
		return errors.New("it has no leader; check that most of the servers are up and that the agent can reach them")
	case says("HTTP request to an HTTPS server"):
		return errors.New("it needs TLS; give -node an https:// address")
	case status.Code == http.StatusUnauthorized:
		return connect.Refusal("the login was refused or is missing; check -username and -password")
	case status.Code == http.StatusForbidden:
		return connect.Refusal("access is forbidden; check -auth-token, and the rules of any proxy at -node")
	default:
		return fmt.Errorf("it answered %d %s; check -node and that server's log", status.Code, http.StatusText(status.Code))
	}
}
