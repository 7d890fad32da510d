package plugin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/confd/confd/backends"
)

// watcher is a plugin that offers watch.
type watcher struct{ *reader }

func (w watcher) Watch(ctx context.Context, prefixes []string, sink backends.Sink) error {
	if len(prefixes) == 0 {
		sink.Replace(backends.State{})
		<-ctx.Done()
		return ctx.Err()
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	s := &stream{sink: sink, line: capped{limit: maxState}, patience: w.patience, due: true}
	s.late = time.AfterFunc(w.patience, func() {
		stop(fmt.Errorf("printed no whole line within %s (is its output flushed?)", w.patience))
	})
	defer s.late.Stop()
	return w.run(ctx, append([]string{"watch"}, prefixes...), s, func() error {
		if !blank(s.line.data) {
			return errors.New("exited in the middle of a line")
		}
		return errors.New("exited, though it must run until it is stopped")
	})
}

// stream gives a sink the state on each line.
type stream struct {
	sink         backends.Sink
	line         capped
	lines, bytes meter
	// While a state is due, the first or one that has begun, late is running.
	due      bool
	late     *time.Timer
	patience time.Duration
}

func (s *stream) Write(p []byte) (int, error) {
	if s.bytes.add(len(p)) > maxStreamed || s.lines.add(bytes.Count(p, []byte("\n"))) > maxLines {
		return 0, fmt.Errorf("printed more than %d lines or %s within %s", maxLines, size(maxStreamed), window)
	}
	for part := range bytes.Lines(p) {
		if _, err := s.line.Write(part); err != nil {
			return 0, err
		}
		if !s.due && !blank(part) {
			s.due = true
			s.late.Reset(s.patience)
		}
		if part[len(part)-1] == '\n' {
			if err := s.endLine(); err != nil {
				return 0, err
			}
		}
	}
	return len(p), nil
}

func (s *stream) endLine() error {
	line := s.line.data
	if s.line.data = nil; blank(line) {
		return nil
	}
	s.due = false
	s.late.Stop()
	pairs, err := parseState(line)
	if err != nil {
		return fmt.Errorf("%w (each line must be one JSON object with all the keys)", err)
	}
	s.sink.Replace(backends.State{Pairs: pairs})
	return nil
}
