package logging

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync"

	"github.com/coreos/go-systemd/v22/journal"
)

// Stderr returns the logger of New or NewJSON for stderr. If that leads to journald, each line
// has its priority, and a text line leaves out the time, host and PID, which journald records.
func Stderr(json bool, level slog.Leveler) *slog.Logger {
	// A malformed JOURNAL_STREAM is not from systemd.
	if toJournal, _ := journal.StderrIsJournalStream(); toJournal {
		return newJournal(os.Stderr, json, level)
	}
	if json {
		return NewJSON(os.Stderr, level)
	}
	return New(os.Stderr, level)
}

// newJournal stays with the stream. journald's own protocol can lose the unit's name
// from the last line of a process, which is the one that says why it ended.
func newJournal(w io.Writer, json bool, level slog.Leveler) *slog.Logger {
	s := &stream{w: w}
	if json {
		return slog.New(withPriority{NewJSON(s, level).Handler(), s})
	}
	return slog.New(withPriority{handler{w: s, writing: new(sync.Mutex), level: level}, s})
}

// stream starts each line with "<PRIORITY>", which journald takes off again.
type stream struct {
	w        io.Writer
	mu       sync.Mutex // held from setting priority until the line is written
	priority journal.Priority
}

// Write writes once, since the program that confd supervises shares the stream.
func (s *stream) Write(line []byte) (int, error) {
	if _, err := fmt.Fprintf(s.w, "<%d>%s", s.priority, line); err != nil {
		return 0, err
	}
	return len(line), nil
}

// withPriority tells the stream the priority of the record that Handler is about to write to it.
type withPriority struct {
	slog.Handler
	stream *stream
}

func (h withPriority) Handle(ctx context.Context, r slog.Record) error {
	h.stream.mu.Lock()
	defer h.stream.mu.Unlock()
	h.stream.priority = priorities[word(r.Level)]
	return h.Handler.Handle(ctx, r)
}

func (h withPriority) WithAttrs(attrs []slog.Attr) slog.Handler {
	return withPriority{h.Handler.WithAttrs(attrs), h.stream}
}

func (h withPriority) WithGroup(name string) slog.Handler {
	return withPriority{h.Handler.WithGroup(name), h.stream}
}

var priorities = map[string]journal.Priority{
	"DEBUG":   journal.PriDebug,
	"INFO":    journal.PriInfo,
	"WARNING": journal.PriWarning,
	"ERROR":   journal.PriErr,
	"FATAL":   journal.PriCrit,
}
