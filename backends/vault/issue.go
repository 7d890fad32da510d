package vault

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/confd/confd/backends"
)

// Issue asks a PKI engine for a key and its certificate.
func (b *backend) Issue(ctx context.Context, path string, fields map[string]string) (backends.Certificate, error) {
	c, err := b.choose(ctx, b.nodes)
	if err != nil {
		return backends.Certificate{}, err
	}
	defer c.close()
	body := map[string]any{}
	for name, value := range fields {
		body[name] = value
	}
	r, err := b.postWithToken(ctx, c, path, body)
	if errors.Is(err, errBadToken) {
		r, err = b.postWithToken(ctx, c, path, body)
	}
	if no, ok := errors.AsType[confined](err); ok {
		return backends.Certificate{}, backends.Mark(backends.ErrNotIssued, explainIssue(no.error, fields))
	} else if err != nil {
		return backends.Certificate{}, c.node.Blame(err)
	}
	cert := backends.Certificate{Cert: pemText(r.Data["certificate"]), Key: pemText(r.Data["private_key"]), CA: pemText(r.Data["issuing_ca"])}
	chain, _ := r.Data["ca_chain"].([]any)
	for _, link := range chain {
		cert.CAChain = append(cert.CAChain, pemText(link))
	}
	return cert, nil
}

// postWithToken has the turn only while it sees to the token, so that a slow engine holds up no read.
// The error is confined if it concerns this request alone.
func (b *backend) postWithToken(ctx context.Context, c *conn, path string, body map[string]any) (*reply, error) {
	if err := b.inTurn(ctx, func() error { return b.authorize(ctx, c) }); err != nil {
		return nil, b.forgetBadToken(ctx, err)
	}
	r, err := c.within(engineTimeout).post(ctx, path, body)
	if refused(err) == http.StatusForbidden {
		if err := b.inTurn(ctx, func() error { return cmp.Or(b.authorize(ctx, c), b.checkToken(ctx, c)) }); err != nil {
			return nil, b.forgetBadToken(ctx, err)
		}
	}
	if refused(err) != 0 || err != nil && c.probe(ctx) == nil {
		err = confined{err}
	}
	return r, err
}

// forgetBadToken has the next request log in again, if err says that the token is dead.
func (b *backend) forgetBadToken(ctx context.Context, err error) error {
	if !errors.Is(err, errBadToken) {
		return err
	}
	return b.inTurn(ctx, func() error {
		b.token = nil
		return err
	})
}

// explainIssue leaves out the values of the request, which Vault quotes and which may come from a store.
func explainIssue(err error, fields map[string]string) error {
	names := map[string]string{}
	for name, value := range fields {
		for part := range strings.SplitSeq(value, ",") {
			if part = strings.TrimSpace(part); len(part) > 2 { // shorter ones would match inside words
				names[part] = "<" + name + ">"
			}
		}
	}
	var pairs []string
	for _, value := range slices.SortedFunc(maps.Keys(names), func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }) {
		pairs = append(pairs, value, names[value])
	}
	text := strings.NewReplacer(pairs...).Replace(err.Error())
	switch refused(err) {
	case 0:
		return fmt.Errorf("Vault has not answered the request: %s", text) //nolint:staticcheck // a name
	case http.StatusForbidden:
		return fmt.Errorf(`Vault refuses it: %s; check the mount, and grant "update" on the path in the token's policy`, text) //nolint:staticcheck // a name
	}
	return fmt.Errorf("Vault refuses it: %s; check the path and the arguments against the role", text) //nolint:staticcheck // a name
}

func pemText(value any) string {
	text, _ := value.(string)
	return strings.TrimSpace(text) + "\n"
}
