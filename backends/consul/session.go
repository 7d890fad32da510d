package consul

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/consul/api"

	"github.com/confd/confd/backends/internal/connect"
)

const (
	// maxBlocking bounds the blocking queries, each of which holds a connection.
	maxBlocking = 16
	// parallel bounds the other requests.
	parallel = 4
)

// session talks to one agent. Its connections end with it, so that none that
// went silent, or that was made with an old certificate, is used again.
type session struct {
	*backend
	node      node
	transport *http.Transport
	client    *api.Client
	kv        *api.KV
	// withoutACLs holds the targets of redirects that need no token.
	withoutACLs sync.Map
}

// connect returns a session with the first agent that answers a question about prefix.
func (b *backend) connect(ctx context.Context, prefix string) (*session, error) {
	return b.connectBy(ctx, func(ctx context.Context, s *session, token string) error {
		_, err := s.exists(ctx, token, inside(prefix))
		if isBadName(err) {
			_, err = s.exists(ctx, token, inside("/"))
		}
		return err
	})
}

// connectBy returns a session with the first agent that answers ask, if only with a denial.
func (b *backend) connectBy(ctx context.Context, ask func(ctx context.Context, s *session, token string) error) (*session, error) {
	return connect.First(ctx, b.nodes, func(ctx context.Context, n node) (*session, error) {
		s := &session{backend: b, node: n}
		token, err := b.readToken()
		if err == nil {
			err = s.open(token)
		}
		if err != nil {
			return nil, s.blame(err)
		}
		if err := ask(ctx, s, token); err != nil && !isDenied(err) {
			s.close()
			return nil, s.blame(err)
		}
		return s, nil
	}, (*session).close)
}

func (s *session) open(token string) error {
	tlsConfig, err := s.tlsConfig()
	if err != nil {
		return err
	}
	s.transport = &http.Transport{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: tlsConfig, TLSHandshakeTimeout: 2 * s.silence,
		MaxConnsPerHost: maxBlocking + parallel, MaxIdleConnsPerHost: maxBlocking + parallel, IdleConnTimeout: 2 * s.wait,
		// To an agent on this machine, packing a reply costs more than sending it.
		DisableCompression: s.node.local(),
	}
	config := &api.Config{
		Scheme: s.node.scheme, Address: s.node.host, PathPrefix: s.pathPrefix(), Datacenter: s.datacenter, Token: token,
		HttpClient: &http.Client{Transport: s, CheckRedirect: s.redirect},
	}
	if s.node.scheme == "unix" {
		config.Scheme, config.Address, s.transport.Proxy = "http", "localhost", nil
		s.transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
			if address == "localhost:80" { // Any other is that of a redirect.
				network, address = "unix", s.node.path
			}
			return new(net.Dialer).DialContext(ctx, network, address)
		}
	}
	client, err := api.NewClient(config)
	if err == nil {
		s.client, s.kv = client, client.KV()
	}
	return err
}

func (s *session) close() { s.transport.CloseIdleConnections() }

func (s *session) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("consul at %s: %w", s.node, s.explain(err))
}

// query is how to make one request.
type query struct {
	token string
	// index, unless 0, blocks until the store is past it.
	index uint64
	// consistent has the leader confirm that it is one, and that it has applied all writes.
	consistent bool
	// wait, unless 0, replaces the bound on that.
	wait time.Duration
	// pair, if set, gets the pairs of a listing, of which the library then sees none.
	pair func(key, value []byte)
	// limit, unless 0, bounds the reply's bytes.
	limit int64
}

// call makes one request, which fails once it stalls but may take as long as data flows.
func (s *session) call(ctx context.Context, q query, request func(*api.QueryOptions) (*api.QueryMeta, error)) (*api.QueryMeta, error) {
	options, patience := &api.QueryOptions{Token: q.token, RequireConsistent: q.consistent}, s.silence
	if q.index > 0 {
		options.WaitIndex, options.WaitTime = q.index, cmp.Or(q.wait, s.wait)
		patience += options.WaitTime + options.WaitTime/16 // the server adds up to a sixteenth
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	m := &meter{pair: q.pair, limit: q.limit, silence: s.silence, cancel: cancel, stall: time.AfterFunc(patience, func() { cancel(errSilent) })}
	defer m.stall.Stop()

	meta, err := request(options.WithContext(context.WithValue(ctx, meterKey{}, m)))
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err == nil && meta.LastIndex == 0: // The library takes anyone's 404 for "no keys".
		return nil, errNotConsul
	}
	return meta, err
}

// RoundTrip adds the password as it is now, and meters the reply.
func (s *session) RoundTrip(r *http.Request) (*http.Response, error) {
	if s.username != "" && s.trusts(r.URL) {
		password, err := s.password.Read()
		if err != nil {
			return nil, err
		}
		r = r.Clone(r.Context())
		r.SetBasicAuth(s.username, password)
	}
	reply, err := s.transport.RoundTrip(r)
	if m, ok := r.Context().Value(meterKey{}).(*meter); ok && err == nil {
		m.ReadCloser, reply.Body = reply.Body, m
		if m.pair != nil && reply.StatusCode == http.StatusOK {
			defer m.Close()
			if err := decodePairs(m, m.pair); err != nil {
				return nil, err
			}
			_, _ = io.Copy(io.Discard, m) // so that the connection can be used again
			reply.Body = io.NopCloser(strings.NewReader("[]"))
		}
	}
	return reply, err
}

type meterKey struct{}

// meter is a reply's body that puts off the deadline while data comes.
type meter struct {
	io.ReadCloser
	pair        func(key, value []byte)
	stall       *time.Timer
	silence     time.Duration
	size, limit int64
	cancel      context.CancelCauseFunc
}

func (m *meter) Read(p []byte) (int, error) {
	m.stall.Reset(m.silence)
	n, err := m.ReadCloser.Read(p)
	if m.size += int64(n); m.limit > 0 && m.size > m.limit {
		m.cancel(errTooLarge)
		return 0, errTooLarge
	}
	return n, err
}
