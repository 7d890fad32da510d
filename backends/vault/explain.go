package vault

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/confd/confd/backends"
)

// refusal is Vault's "no" to one request.
type refusal struct {
	status int
	text   string
}

func (r *refusal) Error() string { return fmt.Sprintf("%s (HTTP %d)", r.text, r.status) }

// refused returns the HTTP status if err is a refusal, and otherwise 0.
func refused(err error) int {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.status
	}
	return 0
}

// confined is a failure of one secrets engine, which says nothing of the server.
type confined struct{ error }

func (c confined) Unwrap() error { return c.error }

// isOutage reports whether err means that the server cannot be used.
func isOutage(err error) bool {
	return err != nil && refused(err) == 0 && !errors.As(err, new(confined))
}

// noActiveNode is in the HTTP 500 of a standby that cannot forward a request.
const noActiveNode = "active cluster node not found"

// parseReply returns nil for "nothing there". Its errors never quote a body that is not Vault's own error.
func parseReply(status int, body []byte) (*reply, error) {
	if status == http.StatusNoContent {
		return nil, &refusal{status, "there is nothing to serve"}
	}
	var r reply
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	if err := decoder.Decode(&r); err != nil {
		if bytes.Contains(body, []byte("HTTP request to an HTTPS server")) {
			return nil, errors.New("the server expects TLS; give -node an https:// address")
		}
		return nil, notVault(status)
	}
	text := oneLine(r.Errors)
	switch {
	case status == http.StatusOK:
		return &r, nil
	case r.Sealed != nil && *r.Sealed || strings.Contains(text, "Vault is sealed"):
		return nil, errors.New("the server is sealed; unseal it, or point -node at another server")
	case status == http.StatusNotFound && text == "":
		// A deleted version of a KV v2 secret comes with its metadata.
		if r.Data["metadata"] != nil || r.Errors != nil && len(r.Warnings) == 0 {
			return nil, nil
		}
		text = oneLine(r.Warnings)
	}
	switch {
	case text == "":
		return nil, notVault(status)
	case status == http.StatusTooManyRequests:
		return nil, errors.New("too many requests (HTTP 429); raise the server's quota, or set VAULT_RATE_LIMIT below it")
	case status == http.StatusPreconditionFailed || status > http.StatusInternalServerError || strings.Contains(text, noActiveNode):
		return nil, fmt.Errorf("the server cannot serve now: %s (HTTP %d); check it, or point -node at another server", text, status)
	case status == http.StatusForbidden || status == http.StatusUnauthorized:
		return nil, backends.Mark(backends.ErrRefused, &refusal{status, text})
	}
	return nil, &refusal{status, text}
}

// oneLine flattens Vault's "2 errors occurred:\n\t* a\n\t* b".
func oneLine(messages []string) string {
	var parts []string
	for line := range strings.Lines(strings.Join(messages, "\n")) {
		if line = strings.Trim(line, "* \t\r\n."); line != "" && !strings.HasSuffix(line, " occurred:") {
			parts = append(parts, line)
		}
	}
	return strings.Join(parts, ", ")
}

func notVault(status int) error {
	return fmt.Errorf("the answer (HTTP %d) is not from Vault; check -node, and any proxy in between", status)
}
