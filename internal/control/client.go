package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"time"
)

// ErrNoDaemon says that nothing listens on a socket, or that there is none.
var ErrNoDaemon = errors.New("confd is not running")

// Client asks the daemon at Path, which must run as UID, as this user or as root.
type Client struct {
	Path string
	UID  int
}

// Ask sends a request. One that changes something is given as long as the daemon's own limits allow.
// An error of the daemon's may come with an answer.
func (c Client) Ask(ctx context.Context, request Request) (Answer, error) {
	if !request.Changes() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, transferLimit)
		defer cancel()
	}
	conn, err := c.connect(ctx)
	if err != nil {
		return Answer{}, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()
	var r reply
	if err = json.NewEncoder(conn).Encode(request); err == nil {
		err = json.NewDecoder(conn).Decode(&r)
	}
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return Answer{}, fmt.Errorf("confd at %s did not answer in time; it is stuck or suspended, so check its log and restart it", c.Path)
	case err != nil:
		return Answer{}, fmt.Errorf("confd at %s gave no answer (%w); it may have exited, so check confd status and confd history", c.Path, cause(err))
	case r.Error != "":
		return r.Answer, errors.New(r.Error)
	}
	return r.Answer, nil
}

// connect returns an error that matches [fs.ErrPermission] for the socket of another user.
func (c Client) connect(ctx context.Context) (*net.UnixConn, error) {
	conn, err := dial(ctx, c.Path)
	if busy, ok := errors.AsType[net.Error](err); ok && busy.Timeout() {
		return nil, fmt.Errorf("confd at %s is not accepting connections; it is stuck or suspended, so check its log and restart it", c.Path)
	}
	if errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("cannot open %s: %w; run the command as confd's user or as root", c.Path, fs.ErrPermission)
	}
	if err != nil {
		return nil, ErrNoDaemon
	}
	if uid, err := peer(conn); err != nil || uid != c.UID && uid != os.Geteuid() && uid != 0 {
		conn.Close()
		return nil, fmt.Errorf("the process listening on %s runs as uid %d, which does not own that directory: %w", c.Path, uid, fs.ErrPermission)
	}
	return conn, nil
}

func dial(ctx context.Context, path string) (*net.UnixConn, error) {
	addr, release, err := address(path)
	if err != nil {
		return nil, err
	}
	defer release()
	return new(net.Dialer).DialUnix(ctx, "unix", nil, &net.UnixAddr{Name: addr, Net: "unix"})
}

// cause drops the operation and address that package net puts before an error.
func cause(err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Err
	}
	return err
}
