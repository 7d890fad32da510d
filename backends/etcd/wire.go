package etcd

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
)

// wire is a connection that remembers what gRPC does not pass on: when the
// server last spoke, how it began, and why it stopped.
type wire struct {
	net.Conn

	mu       sync.Mutex
	heard    time.Time
	greeting []byte // the first four bytes
	err      error
}

func (b *backend) dial(ctx context.Context, n node) (*wire, error) {
	ctx, cancel := context.WithTimeout(ctx, b.silence)
	defer cancel()
	var dialer interface {
		DialContext(ctx context.Context, network, address string) (net.Conn, error)
	} = new(net.Dialer)
	if n.tls {
		config, err := b.files.Config()
		if err != nil {
			return nil, err
		}
		// Offering HTTP/1.1 too lets a server that is not etcd give itself away.
		config.ServerName, config.NextProtos = n.host(), []string{"h2", "http/1.1"}
		dialer = &tls.Dialer{Config: config}
	}
	conn, err := dialer.DialContext(ctx, n.network, n.address)
	if err != nil {
		return nil, b.explainNetwork(n, err)
	}
	return &wire{Conn: conn}, nil
}

func (w *wire) Read(p []byte) (int, error) {
	n, err := w.Conn.Read(p)
	w.mu.Lock()
	defer w.mu.Unlock()
	if n > 0 {
		w.heard = time.Now()
		w.greeting = append(w.greeting, p[:min(n, 4-len(w.greeting))]...)
	}
	if err != nil && w.err == nil && !errors.Is(err, net.ErrClosed) {
		w.err = err
	}
	return n, err
}

// Write looks for the cause of a failure before the first answer: with TLS 1.3,
// a server refuses a certificate only after the client has begun to write.
func (w *wire) Write(p []byte) (int, error) {
	n, err := w.Conn.Write(p)
	if err != nil {
		if greeting, _ := w.history(); len(greeting) == 0 {
			_, _ = w.Read(make([]byte, 1))
		}
	}
	return n, err
}

// quiet returns how long it is since a byte arrived.
func (w *wire) quiet() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	return time.Since(w.heard)
}

// history returns the first bytes that arrived, and the error that ended reading.
func (w *wire) history() (greeting []byte, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.greeting, w.err
}

// client speaks gRPC over w and no other connection. A client that reconnected
// by itself could hide that the store was wiped or restored in between.
func (w *wire) client(n node) (*grpc.ClientConn, error) {
	only := make(chan net.Conn, 1)
	only <- w
	close(only)
	dial := func(context.Context, string) (net.Conn, error) {
		if conn, ok := <-only; ok {
			return conn, nil
		}
		return nil, net.ErrClosed
	}
	security, authority := insecure.NewCredentials(), n.address
	if n.tls {
		security = secured{security}
	}
	if n.network == "unix" {
		authority = "localhost"
	}
	return grpc.NewClient("passthrough:///etcd",
		grpc.WithContextDialer(dial), grpc.WithTransportCredentials(security), grpc.WithAuthority(authority),
		// A window that adapts would cost a ping for every event.
		grpc.WithStaticStreamWindowSize(pageBytes), grpc.WithStaticConnWindowSize(parallelReads*pageBytes),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(largestReply)))
}

// secured tells gRPC that the wire has TLS already. Requests then carry the
// scheme https, without which etcd ignores the name in a client's certificate.
type secured struct {
	credentials.TransportCredentials
}

func (secured) Info() credentials.ProtocolInfo {
	return credentials.ProtocolInfo{SecurityProtocol: "tls"}
}
