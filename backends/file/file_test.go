package file

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/internal/conformance"
	"github.com/confd/confd/internal/dirwatch"
	"github.com/confd/confd/memkv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(text), 0o644))
}

// save replaces the file by a rename.
func save(t *testing.T, path, text string) {
	t.Helper()
	write(t, path+"~", text)
	must(t, os.Rename(path+"~", path))
}

func open(t *testing.T, c Config) *backend {
	t.Helper()
	b, err := New(c)
	must(t, err)
	t.Cleanup(func() { must(t, b.Close()) })
	return b.(*backend)
}

// read returns the pairs as text, or the error.
func read(ctx context.Context, b backends.Backend) string {
	state, err := b.Read(ctx, []string{"/"})
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(state.Pairs)
}

func wantRead(t *testing.T, b backends.Backend, want string) {
	t.Helper()
	if got := read(t.Context(), b); !strings.HasPrefix(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestConformance(t *testing.T) {
	conformance.Run(t, func(t *testing.T) conformance.Store {
		path, values := filepath.Join(t.TempDir(), "values"), map[string]string{}
		flush := func() {
			text, err := json.Marshal(values)
			must(t, err)
			save(t, path, string(text))
		}
		flush()
		b, err := New(Config{Paths: []string{path}})
		must(t, err)
		return conformance.Store{
			Backend: b, Atomic: true,
			Put: func(more map[string]string) {
				maps.Copy(values, more)
				flush()
			},
			Delete: func(keys ...string) {
				for _, key := range keys {
					delete(values, key)
				}
				flush()
			},
			Break: func() func() {
				save(t, path, `"/app/a": "`+values["/app/a"])
				return flush
			},
		}
	})
}

func TestFilesAndFolders(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "d/1.yaml", "a: 1\nb: 1\nc: 1\nlist: [p, q]")
	write(t, "d/2/x.yaml", "b: 2\nc: ~\nlist: [r]")
	write(t, "d/notes.txt", "not YAML")
	write(t, "last.toml", "a = 3")
	wantRead(t, open(t, Config{Paths: []string{"d", "last.toml"}, Filter: "*.yaml"}), "[{/a 3} {/b 2} {/c 1} {/list/0 r} {/list/1 q}]")
	wantRead(t, open(t, Config{Paths: []string{"d"}}), "d/notes.txt:1: the top level is plain text")
	wantRead(t, open(t, Config{Paths: []string{"last.toml"}, Filter: "["}), "[{/a 3}]")
	wantRead(t, open(t, Config{Paths: []string{"last.toml", "none"}}), "none: no such file or directory; create it")
	wantRead(t, open(t, Config{Paths: []string{"d/*.yaml"}}), "d/*.yaml: no such file or directory; give -file the directory")
	wantRead(t, open(t, Config{}), "[]")

	must(t, os.Truncate("last.toml", maxFileSize+1))
	wantRead(t, open(t, Config{Paths: []string{"last.toml"}}), "last.toml: the file is larger than the limit of 64 MiB")
	for _, c := range []Config{{Paths: []string{""}}, {Paths: []string{"d"}, Filter: "["}} {
		if _, err := New(c); err == nil {
			t.Errorf("%+v was accepted", c)
		}
	}
	if b := open(t, Config{Paths: []string{"d"}, Filter: "*.yaml"}); !b.Reads("d/new.yaml") || b.Reads("d/new.conf") {
		t.Error("Reads does not follow the filter")
	}
}

func TestPrefixesAreRawText(t *testing.T) {
	path := filepath.Join(t.TempDir(), "v")
	write(t, path, "app: {a: 1}\napple: 2\nother: 3")
	conformance.Follow(t, open(t, Config{Paths: []string{path}}), backends.Scope{Keys: []string{"/app"}}).
		Await(map[string]string{"/app/a": "1", "/apple": "2"})
}

func TestHints(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "1", "app:\n  version: 7.10\n  country: NO\n  quoted: '7.10'\n  port: 80\n  hidden: on\nother: on\n---\nz: 1")
	write(t, "2", "app: {hidden: x}")
	var log strings.Builder
	b := open(t, Config{Paths: []string{"1", "2"}, Log: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{
		ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if a.Key == slog.MessageKey {
				return a
			}
			return slog.Attr{}
		},
	}))})
	for range 2 {
		_, err := b.Read(t.Context(), []string{"/app"})
		must(t, err)
	}
	want := `msg="Only the first YAML document of 1 is read; remove the --- between documents, or give each a file"
msg="Key /app/country (1:3) is read as a boolean, which changes its text; put it in quotes, or use -file-verbatim, to keep it as typed"
`
	if log.String() != want {
		t.Errorf("got\n%swant\n%s", log.String(), want)
	}
}

func TestNewlyEmptyIsDistrusted(t *testing.T) {
	for name, empty := range map[string]func(){
		"only a note": func() { save(t, "d/v", "# generated\n") },
		"no files":    func() { must(t, os.Remove("d/v")) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			write(t, "d/v", "a: 1")
			b := open(t, Config{Paths: []string{"d"}})
			wantRead(t, b, "[{/a 1}]")
			empty()
			b.distrust, b.patience = time.Hour, 500*time.Millisecond
			if got := read(t.Context(), b); !strings.Contains(got, dirwatch.ErrBusy.Error()) {
				t.Errorf("got %q, want a refusal", got)
			}
			b.distrust, b.patience = time.Millisecond, time.Minute
			wantRead(t, b, "[]")
		})
	}
}

// recorder is a sink that passes on each call as text.
type recorder chan string

func (r recorder) Replace(s backends.State) { r <- fmt.Sprint(s.Pairs) }
func (r recorder) Apply([]memkv.Change)     { r <- "Apply" }
func (r recorder) Fail(err error)           { r <- err.Error() }

func TestWatch(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "v", "a: 1")
	b := open(t, Config{Paths: []string{"v"}})
	b.distrust, b.patience = time.Hour, time.Hour
	calls := make(recorder, 1000)
	var watching sync.WaitGroup
	watching.Go(func() { _ = b.Watch(t.Context(), []string{"/"}, calls) })
	t.Cleanup(watching.Wait)
	last := "none"
	next := func(want string) {
		t.Helper()
		for {
			select {
			case got := <-calls:
				if strings.HasPrefix(got, last) && !strings.HasPrefix(got, "[") {
					continue // a failure may be told again
				}
				if last = want; !strings.HasPrefix(got, want) {
					t.Fatalf("got %q, want %q", got, want)
				}
				return
			case <-time.After(time.Minute):
				t.Fatalf("no call, want %q", want)
			}
		}
	}
	next("[{/a 1}]")
	save(t, "v", "a: 1") // the same bytes: no call
	save(t, "v", "a: [")
	next("v:1: ")
	save(t, "v", "a: 1")
	next("[{/a 1}]")

	must(t, os.Truncate("v", 0))
	next("v: the file is empty")
	write(t, "v", "a: 2")
	next("[{/a 2}]")
	must(t, os.Remove("v"))
	next("v: no such file")
	save(t, "v", "{}")
	next("[]")
}

func TestOneGenerationOfAConfigMap(t *testing.T) {
	t.Chdir(t.TempDir())
	swap := func(n int) {
		generation := fmt.Sprint("..", n)
		write(t, generation+"/a", fmt.Sprint("a: ", n))
		write(t, generation+"/b", fmt.Sprint("b: ", n))
		must(t, os.Symlink(generation, "..data_tmp"))
		must(t, os.Rename("..data_tmp", "..data"))
		must(t, os.RemoveAll(fmt.Sprint("..", n-1)))
	}
	swap(0)
	must(t, os.Symlink("..data/a", "a"))
	must(t, os.Symlink("..data/b", "b"))
	const swaps = 300
	var readers sync.WaitGroup
	defer readers.Wait()
	for _, paths := range [][]string{{"."}, {"a", "b"}} {
		b := open(t, Config{Paths: paths})
		b.patience = time.Minute
		readers.Go(func() {
			for first, deadline := 0, time.Now().Add(time.Minute); first < swaps; {
				var second int
				got := read(t.Context(), b)
				if _, err := fmt.Sscanf(got, "[{/a %d} {/b %d}]", &first, &second); err != nil || first != second || time.Now().After(deadline) {
					t.Errorf("%q read as %q", paths, got)
					return
				}
			}
		})
	}
	for n := range swaps {
		swap(n + 1)
	}
}
