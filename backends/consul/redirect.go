package consul

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/confd/confd/backends/internal/connect"
)

const (
	maxRedirects = 5
	tokenHeader  = "X-Consul-Token"
)

// redirect decides whether next, to which the last of via was sent on, is made, and with the token or without.
func (s *session) redirect(next *http.Request, via []*http.Request) error {
	first, target := via[0].URL, next.URL.Scheme+"://"+next.URL.Host
	sameQuery := maps.EqualFunc(first.Query(), next.URL.Query(), slices.Equal)
	switch {
	case len(via) > maxRedirects:
		return errors.New("it redirects in a loop; check -node and that server's rules")
	// The answer to another question, or a login page, must not be taken for the keys.
	case !sameQuery || !strings.HasSuffix(next.URL.Path, strings.TrimPrefix(first.Path, s.node.Path)):
		return fmt.Errorf("it redirects to %s with another path or query; have it keep both, or point -node at a Consul agent", target)
	case via[len(via)-1].URL.Scheme == "https" && next.URL.Scheme != "https" && !s.isNode(next.URL):
		return fmt.Errorf("it redirects from TLS to %s, which has no TLS; have it use https://, or give that address as a -node too", target)
	case next.URL.Scheme == "https" || s.trusts(next.URL):
		return nil
	}
	if next.Header.Get(tokenHeader) == "" {
		return nil
	}
	next.Header.Del(tokenHeader)
	return s.checkNeedsNoToken(next, strings.TrimPrefix(first.Path, s.node.Path))
}

// checkNeedsNoToken fails unless the agent that next goes to, for path, has ACLs off. With them
// on, it would answer a request without the token with fewer keys, and no error.
func (s *session) checkNeedsNoToken(next *http.Request, path string) error {
	self := url.URL{Scheme: next.URL.Scheme, Host: next.URL.Host, Path: strings.TrimSuffix(next.URL.Path, path) + "/v1/acl/token/self"}
	request, err := http.NewRequestWithContext(next.Context(), http.MethodGet, self.String(), nil)
	if err != nil {
		return err
	}
	reply, err := s.transport.RoundTrip(request)
	if err != nil {
		return err
	}
	reply.Body.Close()
	if reply.StatusCode != http.StatusUnauthorized { // "ACL support disabled"
		return connect.Refusal("it redirects to http://%s, another host without TLS, which does not get the token; have it use https://, or give that address as a -node too", next.URL.Host)
	}
	return nil
}

func (s *session) isNode(u *url.URL) bool {
	return slices.ContainsFunc(s.nodes, func(n connect.Node) bool { return n.Scheme() == u.Scheme && strings.EqualFold(n.Addr, u.Host) })
}

// trusts reports whether u is on a host that gets the credentials anyway, and no less safely.
func (s *session) trusts(u *url.URL) bool {
	return slices.ContainsFunc(s.nodes, func(n connect.Node) bool {
		return strings.EqualFold(n.Hostname(), u.Hostname()) && (!n.TLS || u.Scheme == "https")
	})
}
