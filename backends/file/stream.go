package file

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/confd/confd/internal/dirwatch"
)

// stream is a pipe or device. It gives its bytes only once, so they are kept,
// even those of a read that was cancelled halfway.
type stream struct {
	path string
	// named says that it is a FIFO on disk, whose writer may be yet to come.
	named bool

	turn    chan struct{} // a lock that a context can give up on
	in      *os.File
	content bytes.Buffer
	whole   bool
}

func (b *backend) stream(f dirwatch.File) *stream {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.streams[f.Real] == nil {
		inherited := f.Real == "/dev/stdin" || strings.HasPrefix(f.Real, "/dev/fd/") || strings.HasPrefix(f.Real, "/proc/")
		named := f.Info.Mode()&fs.ModeNamedPipe != 0 && !inherited
		b.streams[f.Real] = &stream{path: f.Real, named: named, turn: make(chan struct{}, 1)}
	}
	return b.streams[f.Real]
}

// read waits for the writer for as long as ctx allows.
func (s *stream) read(ctx context.Context) ([]byte, error) {
	const recheck = 20 * time.Millisecond
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if s.in == nil {
		// A blocking open of a FIFO could not be cancelled.
		in, err := os.OpenFile(s.path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			return nil, err
		}
		s.in = in
	}
	for !s.whole {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		_ = s.in.SetReadDeadline(time.Now().Add(recheck)) // /dev/null has none, and needs none
		switch err := fill(&s.content, s.in); {
		case errors.Is(err, os.ErrDeadlineExceeded):
		case errors.Is(err, syscall.EAGAIN), err == nil && s.named && s.content.Len() == 0:
			time.Sleep(recheck)
		case err != nil:
			return nil, err
		default:
			s.whole = true
		}
	}
	return s.content.Bytes(), nil
}

func (s *stream) close() {
	if s.in != nil {
		_ = s.in.Close()
	}
}
