package file

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/confd/confd/internal/dirwatch"
)

const maxFileSize = 64 << 20

var errTooLarge = errors.New("the file is larger than the limit of 64 MiB")

// readAll returns the content of each file, by its real path.
func (b *backend) readAll(ctx context.Context, listing dirwatch.Listing) (map[string][]byte, error) {
	var failure *fs.PathError
	if errors.As(listing.Err, &failure) {
		return nil, explainRead(failure.Path, failure)
	}
	contents := map[string][]byte{}
	for _, f := range listing.Files {
		if _, done := contents[f.Real]; done {
			continue
		}
		var err error
		if f.Info.Mode().IsRegular() {
			contents[f.Real], err = readFile(f)
		} else {
			contents[f.Real], err = b.stream(f).read(ctx)
		}
		if err != nil {
			return nil, explainRead(f.Path, err)
		}
	}
	return contents, nil
}

func explainRead(path string, err error) error {
	var failure *fs.PathError
	if errors.As(err, &failure) {
		err = failure.Err
	}
	fix := "check -file"
	switch _, notLink := os.Readlink(path); {
	case errors.Is(err, errTooLarge):
		fix = "split it, or leave it out with -filter"
	case errors.Is(err, fs.ErrPermission):
		fix = "let confd's user read it, or leave it out with -filter"
	case notLink == nil:
		fix = "mend or remove the symlink"
	case strings.ContainsAny(path, "*?"):
		fix = "give -file the folder and -filter the pattern"
	case strings.Contains(path, ","):
		fix = "repeat -file for each path"
	case errors.Is(err, fs.ErrNotExist):
		fix = "create it, or correct -file"
	}
	return fmt.Errorf("%s: %w; %s", path, err, fix)
}

func mayBeFolder(path string) bool {
	info, err := os.Stat(path)
	return err != nil || info.IsDir()
}

func readFile(f dirwatch.File) ([]byte, error) {
	if f.Info.Size() > maxFileSize {
		return nil, errTooLarge
	}
	in, err := os.Open(f.Real)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	var content bytes.Buffer
	content.Grow(int(f.Info.Size()) + bytes.MinRead)
	err = fill(&content, in)
	return content.Bytes(), err
}

// fill adds the rest of in to content, up to the limit.
func fill(content *bytes.Buffer, in io.Reader) error {
	_, err := content.ReadFrom(io.LimitReader(in, int64(maxFileSize+1-content.Len())))
	if content.Len() > maxFileSize {
		return errTooLarge
	}
	return err
}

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
