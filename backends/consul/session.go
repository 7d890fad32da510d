package consul

import (
	"cmp"
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/hashicorp/consul/api"

	"github.com/confd/confd/backends"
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
	node      connect.Node
	transport *http.Transport
	client    *api.Client
}

// connect returns a session with the first agent that answers a question about prefix.
func (b *backend) connect(ctx context.Context, prefix string) (*session, error) {
	return b.connectBy(ctx, func(ctx context.Context, s *session) error {
		_, err := s.exists(ctx, "", inside(prefix))
		if isBadName(err) {
			_, err = s.exists(ctx, "", inside("/"))
		}
		return err
	})
}

// connectBy returns a session with the first agent that answers ask, if only with a denial.
func (b *backend) connectBy(ctx context.Context, ask func(ctx context.Context, s *session) error) (*session, error) {
	return connect.First(ctx, b.nodes, func(ctx context.Context, n connect.Node) (*session, error) {
		s := &session{backend: b, node: n}
		if err := s.open(); err != nil {
			return nil, s.blame(err)
		}
		if err := ask(ctx, s); err != nil && !isDenied(err) {
			s.close()
			return nil, s.blame(err)
		}
		return s, nil
	}, (*session).close)
}

func (s *session) open() error {
	// Given none, the library would take the token of its variables.
	token, err := s.readToken()
	if err != nil {
		return err
	}
	tlsConfig, err := s.tlsConfig()
	if err != nil {
		return err
	}
	s.transport = &http.Transport{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: tlsConfig, TLSHandshakeTimeout: 2 * s.silence,
		MaxConnsPerHost: maxBlocking + parallel, MaxIdleConnsPerHost: maxBlocking + parallel, IdleConnTimeout: 2 * s.wait,
		// To an agent on this machine, packing a reply takes longer than sending it.
		DisableCompression: s.node.Local(),
	}
	config := &api.Config{
		Scheme: s.node.Scheme(), Address: s.node.Addr, PathPrefix: s.node.Path, Datacenter: s.datacenter, Token: token,
		HttpClient: &http.Client{Transport: s, CheckRedirect: s.redirect},
	}
	if s.node.Socket() {
		config.Scheme, config.Address, s.transport.Proxy = "http", "localhost", nil
		s.transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
			if address == "localhost:80" { // Any other is that of a redirect.
				network, address = "unix", s.node.Addr
			}
			return new(net.Dialer).DialContext(ctx, network, address)
		}
	}
	s.client, err = api.NewClient(config)
	return err
}

func (s *session) close() { s.transport.CloseIdleConnections() }

func (s *session) blame(err error) error {
	if err == nil {
		return nil
	}
	return s.node.Blame(s.explain(err))
}

// query is how to make one request.
type query struct {
	// token is the present one if empty. A list and the checks on it must share one.
	token string
	// index, unless 0, blocks until the store is past it.
	index uint64
	// consistent has the leader confirm that it is one, and that it has applied all writes.
	consistent bool
	// wait, unless 0, replaces the bound on that.
	wait time.Duration
	// pair, if set, gets the pairs of a listing, of which the library then sees none.
	pair func(key, value []byte)
}

// call makes one request, which fails once it stalls but may take as long as data flows.
func (s *session) call(ctx context.Context, q query, request func(*api.QueryOptions) (*api.QueryMeta, error)) (_ *api.QueryMeta, err error) {
	if q.token == "" {
		if q.token, err = s.readToken(); err != nil {
			return nil, err
		}
	}
	options := &api.QueryOptions{Token: q.token, RequireConsistent: q.consistent || backends.IsFresh(ctx)}
	m := &meter{watchdog: connect.NewWatchdog(s.silence), query: q}
	if q.index > 0 {
		options.WaitIndex, options.WaitTime = q.index, cmp.Or(q.wait, s.wait)
		m.watchdog.Excuse(options.WaitTime + options.WaitTime/16) // the server adds up to a sixteenth
	}
	guarded, done := m.watchdog.Guard(ctx)
	meta, err := request(options.WithContext(context.WithValue(guarded, meterKey{}, m)))
	switch err = done(err); {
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
	if err == nil {
		err = keepStatus(reply)
	}
	if err != nil {
		return nil, err
	}
	if m, ok := r.Context().Value(meterKey{}).(*meter); ok {
		m.ReadCloser, reply.Body = reply.Body, m
		if m.pair != nil && r.Method == http.MethodGet && reply.StatusCode == http.StatusOK {
			defer m.Close()
			if err := decodePairs(m, m.pair); err != nil {
				return nil, err
			}
			_, _ = io.Copy(io.Discard, m) // so that the connection can be used again
			reply.Body = io.NopCloser(strings.NewReader("[]"))
		}
	}
	return reply, nil
}

type meterKey struct{}

// meter is a reply's body that tells the watchdog of its bytes.
type meter struct {
	io.ReadCloser
	query
	watchdog *connect.Watchdog
}

func (m *meter) Read(p []byte) (int, error) {
	m.watchdog.Heard()
	return m.ReadCloser.Read(p)
}
