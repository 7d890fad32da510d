package file

import (
	"context"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"
)

func wantTimeout(t *testing.T, b *backend) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if got := read(ctx, b); !strings.Contains(got, "deadline") {
		t.Errorf("got %q before the writer was done", got)
	}
}

func TestInheritedPipe(t *testing.T) {
	r, w, err := os.Pipe()
	must(t, err)
	defer r.Close()
	b := open(t, Config{Paths: []string{fmt.Sprint("/dev/fd/", r.Fd()), os.DevNull}, Filter: "*.yaml"})
	fmt.Fprint(w, "a: 1")
	wantTimeout(t, b)
	fmt.Fprint(w, "2\n")
	must(t, w.Close())
	wantRead(t, b, "[{/a 12}]")
	wantRead(t, b, "[{/a 12}]")
}

func TestNamedPipeWaitsForItsWriter(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, syscall.Mkfifo("fifo", 0o600))
	wantRead(t, open(t, Config{Paths: []string{"."}}), "[]")
	b := open(t, Config{Paths: []string{"fifo"}})
	wantTimeout(t, b)
	// A reader of the test's own keeps the write from blocking, and its bytes from being dropped.
	held, err := os.OpenFile("fifo", os.O_RDONLY|syscall.O_NONBLOCK, 0)
	must(t, err)
	defer held.Close()
	write(t, "fifo", "a: 1")
	wantRead(t, b, "[{/a 1}]")
	wantRead(t, b, "[{/a 1}]")
}

func TestEndlessDevice(t *testing.T) {
	wantRead(t, open(t, Config{Paths: []string{"/dev/zero"}}), "/dev/zero: the file is larger than the limit")
}

func TestEmptyPipeIsAnError(t *testing.T) {
	r, w, err := os.Pipe()
	must(t, err)
	defer r.Close()
	must(t, w.Close())
	path := fmt.Sprint("/dev/fd/", r.Fd())
	wantRead(t, open(t, Config{Paths: []string{path}}), path+": the file is empty")
}
