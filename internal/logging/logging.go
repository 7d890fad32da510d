// Package logging writes confd's log: "RFC3339-TIME HOST confd[PID]: LEVEL message".
package logging

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/confd/confd/internal/escape"
)

// LevelFatal marks the reason why the program exits.
const LevelFatal = slog.LevelError + 4

// ParseLevel reads a level's name in any letter case.
func ParseLevel(name string) (slog.Level, error) {
	switch strings.ToLower(name) {
	case "debug", "trace":
		return slog.LevelDebug, nil
	case "info":
		return slog.LevelInfo, nil
	case "warn", "warning":
		return slog.LevelWarn, nil
	case "error":
		return slog.LevelError, nil
	case "fatal", "panic":
		return LevelFatal, nil
	}
	return 0, errors.New("must be debug, info, warning, error or fatal")
}

// New returns a logger that writes each record of at least level to w, as one line.
func New(w io.Writer, level slog.Leveler) *slog.Logger {
	host, _ := os.Hostname()
	origin := fmt.Sprintf("%s confd[%d]:", cmp.Or(host, "localhost"), os.Getpid())
	return slog.New(handler{w: w, writing: new(sync.Mutex), level: level, origin: origin})
}

type handler struct {
	w       io.Writer
	writing *sync.Mutex
	level   slog.Leveler
	origin  string // with "", a line has no time either
	attrs   string // already formatted
	group   string // "" or ends in a dot
}

func (h handler) Enabled(_ context.Context, level slog.Level) bool { return level >= h.level.Level() }

func (h handler) Handle(_ context.Context, r slog.Record) error {
	text := r.Message + h.attrs
	r.Attrs(func(a slog.Attr) bool {
		text += format(h.group, a)
		return true
	})
	line := word(r.Level) + " " + Escape(text) + "\n"
	if h.origin != "" {
		line = r.Time.Format(time.RFC3339) + " " + h.origin + " " + line
	}
	h.writing.Lock()
	defer h.writing.Unlock()
	_, err := io.WriteString(h.w, line)
	return err
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	for _, a := range attrs {
		h.attrs += format(h.group, a)
	}
	return h
}

func (h handler) WithGroup(name string) slog.Handler {
	if name != "" {
		h.group += name + "."
	}
	return h
}

func word(level slog.Level) string {
	switch {
	case level >= LevelFatal:
		return "FATAL"
	case level >= slog.LevelError:
		return "ERROR"
	case level >= slog.LevelWarn:
		return "WARNING"
	case level >= slog.LevelInfo:
		return "INFO"
	}
	return "DEBUG"
}

// inMessage has the attributes that only JSON shows: they are for filtering, and a message says what a reader needs of them.
var inMessage = []string{"resource", "dest", "group", "rollout", "step", "duration"}

// format returns " key=value", or one of those for each member of a group.
func format(group string, a slog.Attr) string {
	value := a.Value.Resolve()
	if value.Kind() == slog.KindGroup {
		if a.Key != "" {
			group += a.Key + "."
		}
		var all strings.Builder
		for _, member := range value.Group() {
			all.WriteString(format(group, member))
		}
		return all.String()
	}
	if a.Equal(slog.Attr{}) || group == "" && slices.Contains(inMessage, a.Key) {
		return ""
	}
	text := value.String()
	if text == "" || strings.ContainsAny(text, " \t=\"") {
		text = strconv.Quote(text)
	}
	return " " + group + a.Key + "=" + text
}

// Escape spells out whatever could start a line or steer a terminal. Tabs stay,
// so that a command's output keeps its columns.
func Escape(text string) string {
	return escape.Text(text, func(r rune) bool {
		return r != '\t' && unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control)
	})
}
