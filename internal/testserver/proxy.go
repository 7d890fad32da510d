package testserver

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Proxy relays TCP to a server. It counts what passes, and fails as networks do.
type Proxy struct {
	// Addr is the "host:port" that clients connect to.
	Addr string

	target      string
	bytes       atomic.Int64
	connections atomic.Int64
	delay       atomic.Int64
	deafAfter   atomic.Int64
	running     sync.WaitGroup

	mu    sync.Mutex
	fault fault
	links map[*link]struct{}
}

type fault int

const (
	none fault = iota
	cut
	blackHole
)

// link is one client's connection.
type link struct {
	close  context.CancelFunc
	silent atomic.Bool
	client net.Conn
	// deaf says that nothing more gets to the client.
	deaf atomic.Bool
}

// NewProxy starts a proxy to the "host:port" target.
func NewProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", loopback(0))
	check(t, err)
	p := &Proxy{Addr: listener.Addr().String(), target: target, links: map[*link]struct{}{}}
	p.running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.connections.Add(1)
			p.running.Go(func() { p.serve(client) })
		}
	})
	t.Cleanup(func() {
		listener.Close()
		p.Cut()
		p.running.Wait()
	})
	return p
}

// Bytes returns how many bytes have been relayed, in both directions together.
func (p *Proxy) Bytes() int64 { return p.bytes.Load() }

// Connections returns how many connections clients have made.
func (p *Proxy) Connections() int { return int(p.connections.Load()) }

// Slow holds back each piece of data, of at most 32 KiB, for delay.
func (p *Proxy) Slow(delay time.Duration) { p.delay.Store(int64(delay)) }

// Cut closes every connection, and closes new ones at once until Mend.
func (p *Proxy) Cut() { p.set(cut) }

// BlackHole silences every connection, and new ones until Mend. As when a
// firewall forgets them, they stay silent for good: not even a close gets through.
func (p *Proxy) BlackHole() { p.set(blackHole) }

// LoseReplies drops all that the server says on a connection, once its client has sent
// size bytes in one piece. Mend ends that for new connections.
func (p *Proxy) LoseReplies(size int) { p.deafAfter.Store(int64(size)) }

// Mend lets new connections work.
func (p *Proxy) Mend() { p.set(none) }

func (p *Proxy) set(f fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fault = f
	p.deafAfter.Store(0)
	for l := range p.links {
		l.suffer(f)
	}
}

func (l *link) suffer(f fault) {
	if f != none {
		l.silent.Store(true)
	}
	if f == cut {
		l.close()
	}
}

func (p *Proxy) serve(client net.Conn) {
	defer client.Close()
	ctx, cancel := context.WithCancel(context.Background())
	l := &link{close: cancel, client: client}
	p.mu.Lock()
	p.links[l] = struct{}{}
	l.suffer(p.fault)
	p.mu.Unlock()

	if l.silent.Load() {
		p.running.Go(func() { p.relay(l, nil, client) })
	} else if server, err := new(net.Dialer).DialContext(ctx, "tcp", p.target); err != nil {
		cancel()
	} else {
		defer server.Close()
		p.running.Go(func() { p.relay(l, server, client) })
		p.running.Go(func() { p.relay(l, client, server) })
	}
	<-ctx.Done()

	p.mu.Lock()
	delete(p.links, l)
	p.mu.Unlock()
}

func (p *Proxy) relay(l *link, to, from net.Conn) {
	buf := make([]byte, 32<<10)
	for {
		n, err := from.Read(buf)
		if size := p.deafAfter.Load(); from == l.client && size > 0 && int64(n) >= size {
			l.deaf.Store(true)
		}
		if n > 0 && !l.silent.Load() && (from == l.client || !l.deaf.Load()) {
			time.Sleep(time.Duration(p.delay.Load()))
			p.bytes.Add(int64(n))
			_, err = to.Write(buf[:n])
		}
		if err != nil {
			if !l.silent.Load() {
				l.close()
			}
			return
		}
	}
}
