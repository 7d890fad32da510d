package dirwatch

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
)

const never = time.Hour

// start returns a settled watcher that, unless the test says otherwise, depends on events alone.
func start(t *testing.T, quiet time.Duration, paths ...string) *Watcher {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("the events that this test expects are Linux's")
	}
	w := New(tree(paths...), Listing{}, slog.New(slog.NewTextHandler(t.Output(), nil)))
	t.Cleanup(w.Close)
	w.quiet, w.Poll = quiet, never
	w.Start()
	_, err := w.Settle(t.Context())
	must(t, err)
	return w
}

// act takes steps: "mv from to", "rm path", or items for build.
func act(t *testing.T, steps string) {
	t.Helper()
	for step := range strings.SplitSeq(steps, ";") {
		switch words := strings.Fields(step); words[0] {
		case "mv":
			must(t, os.Rename(words[1], words[2]))
		case "rm":
			must(t, os.RemoveAll(words[1]))
		default:
			build(t, words...)
		}
	}
}

// await goes round the watcher's loop until it shows want.
func await(t *testing.T, w *Watcher, want string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	got := "no change"
	for w.Wait(ctx, nil) == nil {
		for changed := true; changed; changed = w.Changed() {
			l, err := w.Settle(ctx)
			must(t, err)
			got = contents(l)
		}
		if got == want {
			return
		}
	}
	t.Fatalf("got %q, want %q", got, want)
}

// A story is steps, each followed by what the tree must then show. The first steps are the set-up.
type story struct {
	path  string
	turns []string
}

func (s story) run(t *testing.T, open func(t *testing.T, path string) *Watcher) {
	t.Chdir(t.TempDir())
	act(t, s.turns[0])
	w := open(t, s.path)
	for i := 1; i < len(s.turns); i += 2 {
		act(t, s.turns[i])
		await(t, w, s.turns[i+1])
	}
}

func swap(n int) string {
	return fmt.Sprintf("d/..%d/a=%[1]d d/..tmp>..%[1]d; mv d/..tmp d/..data; rm d/..%d", n, n-1)
}

var renames = map[string]story{
	"file":           {"d/a", []string{"d/a=1", "d/t=2; mv d/t d/a", "d/a=2", "d/t=3; mv d/t d/a", "d/a=3"}},
	"from elsewhere": {"d/a", []string{"d/a=1", "t=2; mv t d/a", "d/a=2", "t=3; mv t d/a", "d/a=3"}},
	"in a directory": {"d", []string{"d/a=1", "d/t=2; mv d/t d/a", "d/a=2", "d/t=3; mv d/t d/b", "d/a=2 d/b=3"}},
	"link's target":  {"l/a", []string{"d/a=1 l/a>../d/a", "d/t=2; mv d/t d/a", "l/a=2"}},
	"linked parent":  {"now/a", []string{"1/a=1 2/a=2 now>1", "t>2; mv t now", "now/a=2", "2/t=3; mv 2/t 2/a", "now/a=3"}},
	"ConfigMap":      {"d", []string{"d/..1/a=1 d/..data>..1 d/a>..data/a", swap(2), "d/a=2", swap(3), "d/a=3"}},
	"ConfigMap file": {"d/a", []string{"d/..1/a=1 d/..data>..1 d/a>..data/a", swap(2), "d/a=2", swap(3), "d/a=3"}},
}

var otherChanges = map[string]story{
	"in place":         {"d/a", []string{"d/a=1", "d/a=22", "d/a=22"}},
	"moved aside":      {"d/a", []string{"d/a=1", "mv d/a d/a~; d/a=22", "d/a=22", "rm d/a", "!", "d/a=3", "d/a=3"}},
	"new subfolder":    {"d", []string{"d/a=1", "d/s/t/b=2", "d/a=1 d/s/t/b=2", "d/s/t/b=33", "d/a=1 d/s/t/b=33", "rm d/s", "d/a=1"}},
	"folder renamed":   {"d", []string{"d/s/a=1", "mv d/s d/t", "d/t/a=1"}},
	"folder remade":    {"d", []string{"d/a=1", "rm d; d/a=22", "d/a=22", "d/a=333", "d/a=333"}},
	"parent remade":    {"d/a", []string{"d/a=1", "rm d", "!", "d/a=22", "d/a=22", "d/a=333", "d/a=333"}},
	"missing at first": {"x/y/a", []string{"other", "x/y/a=1", "x/y/a=1"}},
}

func TestRenamesNeedNoQuiet(t *testing.T) {
	for name, s := range renames {
		t.Run(name, func(t *testing.T) {
			s.run(t, func(t *testing.T, path string) *Watcher { return start(t, never, path) })
		})
	}
}

func TestEventsAlone(t *testing.T) {
	for name, s := range otherChanges {
		t.Run(name, func(t *testing.T) {
			s.run(t, func(t *testing.T, path string) *Watcher { return start(t, time.Millisecond, path) })
		})
	}
}

func TestPollingAlone(t *testing.T) {
	for _, stories := range []map[string]story{renames, otherChanges} {
		for name, s := range stories {
			t.Run(name, func(t *testing.T) {
				s.run(t, func(t *testing.T, path string) *Watcher {
					w := New(tree(path), Listing{}, nil)
					w.quiet, w.Poll, w.events.started = time.Millisecond, time.Millisecond, true
					_, err := w.Settle(t.Context())
					must(t, err)
					return w
				})
			})
		}
	}
}

func TestReplacedAncestor(t *testing.T) {
	story{"x/y/z/a", []string{"x/y/z/a=1 new/y/z/a=2", "mv x old; mv new x", "x/y/z/a=2", "x/y/z/a=3", "x/y/z/a=3"}}.run(t,
		func(t *testing.T, path string) *Watcher {
			w := start(t, time.Millisecond, path)
			w.Poll = time.Millisecond
			return w
		})
}

func TestUnfinishedSavesDoNotSettle(t *testing.T) {
	for _, steps := range []string{"d/a=half", "mv d/a d/a~", "mv d/a d/a~; d/a=half", "rm d/a; d/a=half", "d/new=half", "d/a=half d/t=2; mv d/t d/b"} {
		t.Run(steps, func(t *testing.T) {
			t.Chdir(t.TempDir())
			build(t, "d/a=1", "d/b=1")
			w := start(t, never, "d")
			act(t, steps)
			if !w.Changed() {
				t.Error("a save during a read went unnoticed")
			}
			ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
			defer cancel()
			if l, err := w.Settle(ctx); err == nil {
				t.Errorf("settled on %q", contents(l))
			}
		})
	}
}

func TestBusyNeighbours(t *testing.T) {
	t.Chdir(t.TempDir())
	build(t, "d/a=1", "e/a=1")
	w := start(t, never, "d", "e/a")
	act(t, "d/x.log=1 d/.a.confd-1=1 e/dest=1; mv e/dest e/dest2; rm d/x.log")
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if w.Wait(ctx, nil) == nil || w.Changed() {
		t.Error("files that are no inputs woke the watcher")
	}
}

func TestOverflow(t *testing.T) {
	t.Chdir(t.TempDir())
	build(t, "d/a=1", "d/0.log", "d/1.log")
	w := start(t, time.Millisecond, "d")
	for i := range 30000 { // two names in turn, since the kernel folds repeats
		must(t, os.Chmod(filepath.Join("d", fmt.Sprint(i%2, ".log")), 0o644))
	}
	act(t, "d/a=22")
	await(t, w, "d/a=22")
}
