package redis

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"

	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/confd/confd/backends/internal/connect"
)

// conn is one connection. The library is given no way to make another.
type conn struct {
	node
	wire   *connect.Conn
	client *goredis.Client
	// setup, if set before the first command, runs once logged in.
	setup func(context.Context, *goredis.Conn) error
}

// dial connects to n. It logs in with the first command.
func (b *backend) dial(ctx context.Context, n node) (*conn, error) {
	password, err := n.login.password.Read()
	if err != nil {
		return nil, n.blame(err)
	}
	wire, err := connect.Dial(ctx, n.Node, b.silence, func() (*tls.Config, error) { return b.tlsConfig(n) })
	if err != nil {
		return nil, n.blame(err)
	}
	c, only := &conn{node: n, wire: wire}, connect.Once(wire)
	const noDeadlines = -2
	c.client = goredis.NewClient(&goredis.Options{
		Addr: n.Addr, DB: n.db, Username: n.login.username, Password: password, Protocol: 2,
		Dialer: func(context.Context, string, string) (net.Conn, error) { return only() },
		OnConnect: func(ctx context.Context, cn *goredis.Conn) error {
			if c.setup == nil {
				return nil
			}
			return c.setup(ctx, cn)
		},
		ReadTimeout: noDeadlines, WriteTimeout: noDeadlines, ConnMaxIdleTime: -1,
		MaxRetries: -1, DialerRetries: 1, DisableIdentity: true,
		PipelinePoolSize:         -1, // A pool for pipelines would ask for a second connection.
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	})
	return c, nil
}

func (c *conn) close() {
	c.wire.Close()
	c.client.Close()
}

// interruptible closes c if ctx ends before stop is called. The library does not interrupt a read.
func (c *conn) interruptible(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, func() { c.wire.Close() })
}

// exchange runs talk, which it interrupts if ctx ends or the server falls silent.
func (c *conn) exchange(ctx context.Context, talk func() error) error {
	guarded, done := c.wire.Guard(ctx)
	stop := c.interruptible(guarded)
	err := talk()
	if !stop() {
		err = guarded.Err()
	}
	return done(err)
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
	pipe := c.client.Pipeline()
	sent := make([]*goredis.Cmd, len(commands))
	for i, args := range commands {
		sent[i] = pipe.Do(ctx, args...)
	}
	first := c.exchange(ctx, func() error {
		_, err := pipe.Exec(ctx)
		return err
	})
	replies := make([]reply, len(sent))
	for i, cmd := range sent {
		value, err := cmd.Result()
		if value == nil && err == nil || isInterrupted(first) {
			err = first // it was never sent, or has lost its connection for that reason
		}
		if r := asRefusal(err, commands[i][0]); r != nil && !r.endsConnection() {
			replies[i].refusal = r
		} else if err != nil && !errors.Is(err, goredis.Nil) {
			return nil, c.fail(err, commands[i][0])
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

// fail explains an error of the library's. It never quotes the library, which quotes what it cannot parse.
func (c *conn) fail(err error, command any) error {
	r := asRefusal(err, command)
	switch {
	case r != nil:
		err = r
	case isInterrupted(err):
		err = c.Explain(err)
	case c.wire.Ended(), errors.Is(err, connect.ErrLost):
		err = c.wire.WhyClosed()
	case c.TLS:
		err = errNotRedis
	default:
		err = fmt.Errorf("%w, and if it needs TLS write rediss://", errNotRedis)
	}
	return c.blame(err)
}

// asRefusal returns the server's own error in err, or nil.
func asRefusal(err error, command any) *refusal {
	if refused, ok := errors.AsType[goredis.Error](err); ok && !errors.Is(err, goredis.Nil) {
		return &refusal{command: fmt.Sprint(command), text: refused.Error()}
	}
	return nil
}
