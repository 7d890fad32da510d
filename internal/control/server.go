package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"sync"
	"time"
)

const (
	maxRequestBytes = 1 << 20
	// transferLimit is how long either end waits for what takes the other no work.
	transferLimit = 10 * time.Second
	// lastWords is how long an answer may still take once the server is closed.
	lastWords   = time.Second
	acceptRetry = 100 * time.Millisecond
)

var errStopping = errors.New("confd is stopping; run confd status and confd history to see what was done")

// Serve answers on a socket at path, in the place of any that a killed confd has left, until stop is called.
// It calls target for each request, and adds the caveat to each answer.
func Serve(path string, target func() Target, caveat string) (stop func(), err error) {
	listener, err := listen(path)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s: %w", path, cause(err))
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for ctx.Err() == nil {
			if conn, err := listener.AcceptUnix(); err == nil {
				running.Go(func() { answer(ctx, conn, target, caveat) })
			} else if ctx.Err() == nil {
				time.Sleep(acceptRetry) // as when descriptors have run out
			}
		}
	})
	return func() {
		cancel(errStopping)
		_ = os.Remove(path) // one that stays counts as stale
		listener.Close()
		running.Wait()
	}, nil
}

func listen(path string) (*net.UnixListener, error) {
	if conn, err := dial(context.Background(), path); err == nil {
		uid, err := peer(conn)
		if conn.Close(); err == nil && uid == os.Geteuid() {
			return nil, errors.New("another confd is already listening on it")
		}
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	addr, release, err := address(path)
	if err != nil {
		return nil, err
	}
	defer release()
	listener, err := listenPrivately(addr)
	if err != nil {
		return nil, err
	}
	unix := listener.(*net.UnixListener)
	unix.SetUnlinkOnClose(false) // addr means nothing once it is released
	return unix, nil
}

// answer goes on if the client leaves, so that a lost terminal does not cut a rollback short.
func answer(ctx context.Context, conn *net.UnixConn, target func() Target, caveat string) {
	defer conn.Close()
	if uid, err := peer(conn); err != nil || uid != os.Geteuid() && uid != 0 {
		return
	}
	var request Request
	if transfer(ctx, conn, func() error { return json.NewDecoder(io.LimitReader(conn, maxRequestBytes)).Decode(&request) }) != nil {
		return
	}
	a, err := request.Do(ctx, target())
	a.Caveat = caveat
	r := reply{Answer: a}
	if errors.Is(err, context.Canceled) && ctx.Err() != nil {
		err = errStopping
	}
	if err != nil {
		r.Error = err.Error()
	}
	_ = transfer(ctx, conn, func() error { return json.NewEncoder(conn).Encode(r) }) // fails only if the client has gone
}

// transfer keeps a silent client from holding a connection, or the end of confd, for long.
func transfer(ctx context.Context, conn net.Conn, move func() error) error {
	if err := conn.SetDeadline(time.Now().Add(transferLimit)); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now().Add(lastWords)) })()
	return move()
}
