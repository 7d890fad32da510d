package connect

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const greetingSize = 4

// Conn is a connection that remembers what client libraries do not pass on: when the
// server last spoke, how it began, and why it stopped.
type Conn struct {
	net.Conn
	*Watchdog
	node Node

	mu       sync.Mutex
	greeting []byte
	err      error // the first of reading or writing
}

// Dial connects to n, which has silence for that and then for each byte that is awaited.
// It calls config only if n has TLS. Its error gives the cause and the fix.
func Dial(ctx context.Context, n Node, silence time.Duration, config func() (*tls.Config, error)) (*Conn, error) {
	dial := new(net.Dialer).DialContext
	if n.TLS {
		settings, err := config()
		if err != nil {
			return nil, err
		}
		dial = (&tls.Dialer{Config: settings}).DialContext
	}
	c := &Conn{Watchdog: NewWatchdog(silence), node: n}
	ctx, done := c.Guard(ctx)
	conn, err := dial(ctx, n.Network, n.Addr)
	switch err = done(err); {
	case isClosed(err):
		return nil, c.WhyClosed()
	case err != nil:
		return nil, n.Explain(err)
	}
	c.Conn = conn
	return c, nil
}

func (c *Conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.mu.Lock()
	defer c.mu.Unlock()
	if n > 0 {
		c.Heard()
		c.greeting = append(c.greeting, p[:min(n, greetingSize-len(c.greeting))]...)
	}
	c.err = cmp.Or(c.err, err)
	return n, err
}

// Write looks for the cause of a failure before the first answer: with TLS 1.3,
// a server refuses a certificate only after the client has begun to write.
func (c *Conn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if isClosed(err) && len(c.Greeting()) == 0 {
		_, _ = c.Read(make([]byte, greetingSize))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.err = cmp.Or(c.err, err)
	return n, err
}

// Ended reports whether reading or writing has failed.
func (c *Conn) Ended() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err != nil
}

// Greeting returns the first four bytes that have arrived, or as many as there were.
func (c *Conn) Greeting() []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.greeting
}

// WhyClosed returns the cause and the fix, once the connection has ended.
func (c *Conn) WhyClosed() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	const unanswered = "the server closed the connection without an answer"
	switch refused := explainTLS(c.err); {
	case len(c.greeting) > 0:
		return ErrLost
	case refused != nil:
		return refused
	case c.node.TLS:
		return fmt.Errorf("%s; if it has no TLS %s, or else check -client-cert", unanswered, c.node.store.WithoutTLS)
	}
	return fmt.Errorf("%s; if it needs TLS, write %s:// in -node", unanswered, c.node.store.Secure)
}

// Once returns a dial function that gives a client library conn, and never another. Behind
// a reconnect that the library hides, the store may have been restarted, wiped or restored.
func Once(conn net.Conn) func() (net.Conn, error) {
	var used atomic.Bool
	return func() (net.Conn, error) {
		if used.Swap(true) {
			return nil, ErrLost
		}
		return conn, nil
	}
}
