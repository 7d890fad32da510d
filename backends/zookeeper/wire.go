package zookeeper

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/confd/confd/backends/internal/connect"
)

// wire is the one connection that the library gets. It is also the library's
// list of hosts and its logger, and tells the session why the connection ended.
type wire struct {
	net.Conn
	session         *session
	dialed, greeted bool

	// head is the start of the packet that is arriving, and left how much of the packet is to come after it.
	head    []byte
	left    int
	packets int
}

// scan follows the packets for the zxid in each reply's header, which the library keeps to itself.
// The first packet is the handshake, and has no header.
func (w *wire) scan(p []byte) {
	const length, xid, zxid = 4, 4, 8
	for len(p) > 0 {
		if w.left > 0 {
			n := min(w.left, len(p))
			w.left, p = w.left-n, p[n:]
			continue
		}
		n := min(length+xid+zxid-len(w.head), len(p))
		if w.head, p = append(w.head, p[:n]...), p[n:]; len(w.head) < length+xid+zxid {
			return
		}
		// An event has -1 there.
		if got := int64(binary.BigEndian.Uint64(w.head[length+xid:])); w.packets > 0 && got > w.session.zxid.Load() {
			w.session.zxid.Store(got)
		}
		w.left, w.head = int(binary.BigEndian.Uint32(w.head))-xid-zxid, w.head[:0]
		w.packets++
	}
}

func (w *wire) Read(p []byte) (n int, err error) {
	if w.greeted {
		n, err = w.Conn.Read(p)
	} else if n, err = io.ReadFull(w.Conn, p); err == nil {
		// The library would allocate whatever length a stranger's first bytes spell.
		const longestGreeting = 256
		if n != 4 || binary.BigEndian.Uint32(p) > longestGreeting {
			w.session.end(errNotZooKeeper)
			return 0, errNotZooKeeper
		}
		w.greeted = true
	}
	w.scan(p[:n])
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		w.session.end(connect.ErrSilent)
	case err != nil && !w.greeted:
		w.session.end(errTurnedAway)
	}
	return n, err
}

func (w *wire) dial(string, string, time.Duration) (net.Conn, error) {
	if w.dialed {
		return nil, net.ErrClosed
	}
	w.dialed = true
	return w, nil
}

// Next names the host. A second call means that the session is ending; saying
// that all hosts have been tried makes the library fail its queued requests.
func (w *wire) Next() (server string, retryStart bool) {
	if w.dialed {
		// Its Close waits a second unless its last request is in that queue by then.
		time.Sleep(10 * time.Millisecond)
	}
	return w.session.node.Addr, w.dialed
}

func (*wire) Init([]string) error { return nil }
func (*wire) Len() int            { return 1 }
func (*wire) Connected()          {}

func (w *wire) Printf(format string, args ...any) {
	if w.session.ctx.Err() == nil {
		w.session.log.Debug("The ZooKeeper client says: " + fmt.Sprintf(format, args...))
	}
}
