package logging

import (
	"fmt"
	"log/slog"
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestOnlyTheStreamThatSystemdNamesIsTheJournal(t *testing.T) {
	var stat syscall.Stat_t
	if err := syscall.Fstat(syscall.Stderr, &stat); err != nil {
		t.Fatal(err)
	}
	for stream, want := range map[string]bool{
		fmt.Sprintf("%d:%d", stat.Dev, stat.Ino):   true,
		fmt.Sprintf("%d:%d", stat.Dev, stat.Ino+1): false, // inherited, with stderr sent elsewhere
		"nonsense": false,
		"":         false,
	} {
		t.Setenv("JOURNAL_STREAM", stream)
		for _, json := range []bool{false, true} {
			line := loggedToStderr(t, json)
			if strings.HasPrefix(line, "<4>") != want || strings.HasSuffix(line, "}\n") != json {
				t.Errorf("JOURNAL_STREAM=%s, json %v: got %q", stream, json, line)
			}
		}
	}
}

// loggedToStderr replaces only the variable os.Stderr, so descriptor 2 is still what gets compared.
func loggedToStderr(t *testing.T, json bool) string {
	file, err := os.CreateTemp(t.TempDir(), "")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	defer func(stderr *os.File) { os.Stderr = stderr }(os.Stderr)
	os.Stderr = file
	Stderr(json, slog.LevelInfo).Warn("Line")
	line, err := os.ReadFile(file.Name())
	if err != nil {
		t.Fatal(err)
	}
	return string(line)
}
