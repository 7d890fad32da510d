package logging

import (
	"encoding/json"
	"log/slog"
	"strings"
	"sync"
	"testing"
)

func TestJournalLines(t *testing.T) {
	var out strings.Builder
	log := newJournal(&out, false, slog.LevelDebug)
	log.Debug("One")
	log.Info("<0>Two\n<0>lines")
	log.With("a", 1).WithGroup("g").Warn("Three", "b", 2)
	log.Error("Four")
	log.Log(t.Context(), LevelFatal, "Five")
	want := "<7>DEBUG One\n<6>INFO <0>Two\\n<0>lines\n<4>WARNING Three a=1 g.b=2\n<3>ERROR Four\n<2>FATAL Five\n"
	if out.String() != want {
		t.Errorf("got %q, want %q", &out, want)
	}
}

func TestJournalJSONHasEachLinesOwnPriority(t *testing.T) {
	var out strings.Builder
	log := newJournal(&out, true, slog.LevelInfo)
	var writers sync.WaitGroup
	for range 50 {
		writers.Go(func() { log.With("want", "<6>").Info("Line") })
		writers.Go(func() { log.With("want", "<3>").Error("Line") })
		writers.Go(func() { log.Debug("Hidden") })
	}
	writers.Wait()
	if n := strings.Count(out.String(), "\n"); n != 100 {
		t.Errorf("got %d lines, want 100", n)
	}
	for line := range strings.Lines(out.String()) {
		var got struct{ Want string }
		if err := json.Unmarshal([]byte(line[3:]), &got); err != nil || got.Want != line[:3] {
			t.Errorf("got %q (%v)", line, err)
		}
	}
}
