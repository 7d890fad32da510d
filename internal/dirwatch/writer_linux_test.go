package dirwatch

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestAStalledWriterIsAwaited(t *testing.T) {
	path := filepath.Join(t.TempDir(), "values.yaml")
	writer, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	tree := Tree{Paths: []string{path}}
	w := New(tree, tree.Scan(), slog.New(slog.DiscardHandler))
	defer w.Close()
	w.quiet = time.Millisecond
	if _, err := writer.WriteString("a: hal"); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	if _, err := w.Settle(ctx); err == nil {
		t.Fatal("a file that is open for writing counted as whole")
	}
	writer.Close()
	ctx, cancel = context.WithTimeout(t.Context(), longestStall/2)
	defer cancel()
	if _, err := w.Settle(ctx); err != nil {
		t.Fatal(err)
	}
}
