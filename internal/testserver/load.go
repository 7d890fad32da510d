package testserver

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"
)

// Load is clients that send requests over keep-alive connections. Unlike net/http's, they repeat none, so each loss shows.
type Load struct {
	stop    context.CancelFunc
	clients sync.WaitGroup

	mu   sync.Mutex
	sent int
	lost []error
}

// StartLoad starts that many clients, each of which pauses between its requests.
func StartLoad(addr, host string, clients int, pause time.Duration) *Load {
	ctx, stop := context.WithCancel(context.Background())
	l := &Load{stop: stop}
	for range clients {
		l.clients.Go(func() {
			c := keepAlive{addr: addr, host: host}
			defer c.close()
			for ctx.Err() == nil {
				err := c.request()
				l.mu.Lock()
				if l.sent++; err != nil {
					l.lost = append(l.lost, err)
					c.close()
				}
				l.mu.Unlock()
				time.Sleep(pause)
			}
		})
	}
	return l
}

// Stop ends the clients. It returns the number of requests, and an error for each that has had no good answer.
func (l *Load) Stop() (sent int, lost []error) {
	l.stop()
	l.clients.Wait()
	return l.sent, l.lost
}

type keepAlive struct {
	addr, host string
	conn       net.Conn
	reader     *bufio.Reader
}

func (c *keepAlive) request() (err error) {
	if c.conn == nil {
		if c.conn, err = net.Dial("tcp", c.addr); err != nil {
			return err
		}
		c.reader = bufio.NewReader(c.conn)
	}
	_ = c.conn.SetDeadline(time.Now().Add(Patience)) // a closed connection fails below
	if _, err := fmt.Fprintf(c.conn, "GET / HTTP/1.1\r\nHost: %s\r\n\r\n", c.host); err != nil {
		return err
	}
	response, err := http.ReadResponse(c.reader, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if _, err = io.Copy(io.Discard, response.Body); err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("the answer is %s", response.Status)
	}
	if response.Close {
		c.close()
	}
	return err
}

func (c *keepAlive) close() {
	if c.conn != nil {
		c.conn.Close()
		c.conn = nil
	}
}
