package redis

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// conn is one connection. The library is given no way to make another, because
// behind a hidden reconnect the server may have restarted or changed its role.
type conn struct {
	node
	wire   *wire
	client *goredis.Client
	// setup, if set before the first command, runs once logged in.
	setup func(context.Context, *goredis.Conn) error
}

// wire fails when the server is silent, however long an answer takes to arrive.
type wire struct {
	net.Conn
	silence time.Duration
	// listening lifts the limit on reads, for a subscription.
	listening atomic.Bool
	answered  atomic.Bool
}

func (w *wire) Read(p []byte) (int, error) {
	var deadline time.Time
	if !w.listening.Load() {
		deadline = time.Now().Add(w.silence)
	}
	_ = w.SetReadDeadline(deadline) // Read fails too.
	n, err := w.Conn.Read(p)
	if n > 0 {
		w.answered.Store(true)
	}
	return n, err
}

func (w *wire) Write(p []byte) (int, error) {
	_ = w.SetWriteDeadline(time.Now().Add(w.silence)) // Write fails too.
	n, err := w.Conn.Write(p)
	// With TLS 1.3, a server refuses a certificate only after the client has begun to write.
	if isClosed(err) && !w.answered.Load() {
		if _, alert := w.Read(make([]byte, 1)); alert != nil && !isClosed(alert) {
			return n, alert
		}
	}
	return n, err
}

// dial connects to n. It logs in with the first command.
func (b *backend) dial(ctx context.Context, n node) (*conn, error) {
	password, err := n.login.password.Read()
	if err != nil {
		return nil, n.blame(err)
	}
	raw, err := b.dialWire(ctx, n)
	if err != nil {
		return nil, n.blame(explainNetwork(n, err))
	}
	c := &conn{node: n, wire: &wire{Conn: raw, silence: b.silence}}
	var used atomic.Bool
	const noDeadlines = -2
	c.client = goredis.NewClient(&goredis.Options{
		Addr: n.addr, DB: n.db, Username: n.login.username, Password: password, Protocol: 2,
		Dialer: func(context.Context, string, string) (net.Conn, error) {
			if used.Swap(true) {
				return nil, errLost
			}
			return c.wire, nil
		},
		OnConnect: func(ctx context.Context, cn *goredis.Conn) error {
			if c.setup == nil {
				return nil
			}
			return c.setup(ctx, cn)
		},
		ReadTimeout: noDeadlines, WriteTimeout: noDeadlines, ConnMaxIdleTime: -1,
		MaxRetries: -1, DialerRetries: 1, DisableIdentity: true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	})
	return c, nil
}

func (b *backend) dialWire(ctx context.Context, n node) (net.Conn, error) {
	dialer := &net.Dialer{Timeout: b.silence}
	if !n.tls {
		return dialer.DialContext(ctx, n.network, n.addr)
	}
	config, err := b.tlsConfig(n)
	if err != nil {
		return nil, explained{err}
	}
	return (&tls.Dialer{NetDialer: dialer, Config: config}).DialContext(ctx, n.network, n.addr)
}

func (c *conn) close() {
	c.wire.Close()
	c.client.Close()
}

// interruptible closes c if ctx ends before stop is called. The library does not interrupt a read.
func (c *conn) interruptible(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, func() { c.wire.Close() })
}

// command is a command's name and arguments.
type command = []any

// reply is a string, an int64, a []any or nil, or else the server's refusal.
type reply struct {
	value   any
	refusal *refusal
}

func (r reply) text() string {
	if number, ok := r.value.(int64); ok {
		return strconv.FormatInt(number, 10)
	}
	text, _ := r.value.(string)
	return text
}

func (r reply) list() []reply {
	values, _ := r.value.([]any)
	replies := make([]reply, len(values))
	for i, value := range values {
		replies[i].value = value
	}
	return replies
}

// fields reads a list in which names and values alternate.
func (r reply) fields() map[string]string {
	fields := map[string]string{}
	for list := r.list(); len(list) >= 2; list = list[2:] {
		fields[list[0].text()] = list[1].text()
	}
	return fields
}

// pipeline sends the commands together. A refusal of one is a reply, not an error.
func (c *conn) pipeline(ctx context.Context, commands ...command) ([]reply, error) {
	defer c.interruptible(ctx)()
	pipe := c.client.Pipeline()
	sent := make([]*goredis.Cmd, len(commands))
	for i, args := range commands {
		sent[i] = pipe.Do(ctx, args...)
	}
	_, first := pipe.Exec(ctx)
	replies := make([]reply, len(sent))
	for i, cmd := range sent {
		value, err := cmd.Result()
		if value == nil && err == nil {
			err = first // it was never sent
		}
		if r := asRefusal(err, commands[i][0]); r != nil && !r.endsConnection() {
			replies[i].refusal = r
		} else if err != nil && !errors.Is(err, goredis.Nil) {
			return nil, c.fail(cmp.Or(ctx.Err(), err), commands[i][0])
		}
		replies[i].value = value
	}
	return replies, nil
}

// do sends one command, whose refusal is an error.
func (c *conn) do(ctx context.Context, args ...any) (reply, error) {
	replies, err := c.pipeline(ctx, args)
	if err != nil {
		return reply{}, err
	}
	if r := replies[0].refusal; r != nil {
		return reply{}, c.blame(r)
	}
	return replies[0], nil
}

// fail explains an error of the library's.
func (c *conn) fail(err error, command any) error {
	if r := asRefusal(err, command); r != nil {
		return c.blame(r)
	}
	if c.wire.answered.Load() && isClosed(err) {
		return c.blame(errLost)
	}
	return c.blame(explainNetwork(c.node, err))
}

// asRefusal returns the server's own error in err, or nil.
func asRefusal(err error, command any) *refusal {
	if refused, ok := errors.AsType[goredis.Error](err); ok && !errors.Is(err, goredis.Nil) {
		return &refusal{command: fmt.Sprint(command), text: refused.Error()}
	}
	return nil
}
