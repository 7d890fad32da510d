package logging

import (
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestLines(t *testing.T) {
	var out strings.Builder
	var level slog.LevelVar
	log := New(&out, &level)
	log.Debug("Hidden")
	level.Set(slog.LevelDebug)
	log.With("resource", "r", "dest", "d").Debug("One", "group", "g", "step", "s", "duration", 0.5)
	log.Info("Café\tC:\\dir")
	log.With("a", 1).WithGroup("g").Warn("Three", "b", "x y", slog.Group("h", "c", ""))
	log.Error("Forged\nline\r\x1b[2J\u2028\u202e\xff", "k", "a\nb")
	log.Log(t.Context(), LevelFatal, "Five")

	want := []string{
		"DEBUG One", "INFO Café\tC:\\dir", `WARNING Three a=1 g.b="x y" g.h.c=""`,
		`ERROR Forged\nline\r\x1b[2J\u2028\u202e\xff k=a\nb`, "FATAL Five",
	}
	lines := strings.Split(strings.TrimSuffix(out.String(), "\n"), "\n")
	if len(lines) != len(want) {
		t.Fatalf("got %q, want %d lines", lines, len(want))
	}
	host, _ := os.Hostname()
	for i, line := range lines {
		stamp, rest, _ := strings.Cut(line, " ")
		if _, err := time.Parse(time.RFC3339, stamp); err != nil {
			t.Error(err)
		}
		if want := fmt.Sprintf("%s confd[%d]: %s", host, os.Getpid(), want[i]); rest != want {
			t.Errorf("got %q, want %q", rest, want)
		}
	}
}

func TestDerivedLoggersShareTheWriter(t *testing.T) {
	var out strings.Builder
	log := New(&out, slog.LevelInfo)
	var writers sync.WaitGroup
	for i := range 50 {
		writers.Go(func() { log.With("n", i).Info("Line") })
	}
	writers.Wait()
	if n := strings.Count(out.String(), "INFO Line n="); n != 50 {
		t.Errorf("got %d lines, want 50", n)
	}
}

func TestParseLevel(t *testing.T) {
	for name, want := range map[string]slog.Level{
		"trace": slog.LevelDebug, "DEBUG": slog.LevelDebug, "Info": slog.LevelInfo, "warn": slog.LevelWarn,
		"warning": slog.LevelWarn, "error": slog.LevelError, "fatal": LevelFatal, "panic": LevelFatal,
	} {
		if got, err := ParseLevel(name); got != want || err != nil {
			t.Errorf("%s: got %v, %v; want %v", name, got, err, want)
		}
	}
	if _, err := ParseLevel("loud"); err == nil {
		t.Error("an unknown level was accepted")
	}
}
