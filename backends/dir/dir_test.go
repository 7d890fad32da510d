package dir

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/internal/conformance"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// write takes pairs of a name and a content.
func write(t *testing.T, root string, files ...string) string {
	t.Helper()
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(root, files[i])
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(files[i+1]), 0o644))
	}
	return root
}

// swap installs a generation as the kubelet does.
func swap(t *testing.T, root string, files ...string) {
	t.Helper()
	old, _ := os.Readlink(root + "/..data")
	next := filepath.Join(root, "..2026_"+rand.Text())
	must(t, os.Mkdir(next, 0o755))
	must(t, os.Symlink(filepath.Base(write(t, next, files...)), root+"/..data_tmp"))
	must(t, os.Rename(root+"/..data_tmp", root+"/..data"))
	if old != "" {
		must(t, os.RemoveAll(filepath.Join(root, old)))
	}
}

func open(t *testing.T, paths ...string) (backends.Backend, *bytes.Buffer) {
	t.Helper()
	var log bytes.Buffer
	b, err := New(Config{Paths: paths, Log: slog.New(slog.NewTextHandler(&log, nil))})
	must(t, err)
	return b, &log
}

// want checks the pairs, and returns the prefixes that have failed.
func want(t *testing.T, b backends.Backend, pairs string, prefixes ...string) map[string]error {
	t.Helper()
	state, err := b.Read(t.Context(), prefixes)
	must(t, err)
	if got := fmt.Sprint(state.Pairs); got != pairs {
		t.Errorf("got %q, want %q; failed: %v", got, pairs, state.Failed)
	}
	return state.Failed
}

func wantText(t *testing.T, got any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(got), part) {
			t.Errorf("%q lacks %q", fmt.Sprint(got), part)
		}
	}
}

func TestConformance(t *testing.T) {
	conformance.Run(t, func(t *testing.T) conformance.Store {
		root, values := t.TempDir(), map[string]string{}
		flush := func() {
			var files []string
			for key, value := range values {
				if kept, _ := valueOf([]byte(value)); kept != value {
					t.Fatalf("no file holds the value of %s", key)
				}
				files = append(files, key, value)
			}
			swap(t, root, files...)
		}
		flush()
		b, _ := open(t, root)
		return conformance.Store{
			Backend: b, Atomic: true, Many: 200,
			Put: func(more map[string]string) {
				for key, value := range more {
					values[key] = value
				}
				flush()
			},
			Delete: func(keys ...string) {
				for _, key := range keys {
					delete(values, key)
				}
				flush()
			},
			Break: func() func() {
				must(t, os.Rename(root, root+".away"))
				return func() { must(t, os.Rename(root+".away", root)) }
			},
		}
	})
}

func TestValues(t *testing.T) {
	for content, want := range map[string]string{
		"a\n": "a", "a\r\n": "a", "a\r": "a", " a\tb \n": " a\tb ", "\n": "", "\ufeffé\r\n": "é", "\ufeffa": "a", "\xff\xfea\x00\r\x00\n\x00": "a",
	} {
		if got, doubtful := valueOf([]byte(content)); got != want || doubtful {
			t.Errorf("%q gave %q, %t", content, got, doubtful)
		}
	}
	for content, want := range map[string]bool{
		"a": false, "a\n\n": false, "\ufeffa\r\nb\r\n": false, "\x00a\n": false, "\xff\xfeab": false, "\xff\xfea": false, "caf\xe9\n": true,
	} {
		if got, doubtful := valueOf([]byte(content)); got != content || doubtful != want {
			t.Errorf("%q gave %q, %t", content, got, doubtful)
		}
	}
}

func TestNames(t *testing.T) {
	root := write(t, t.TempDir(), ".hidden", "1", "db.bak", "2", "db~", "3", "v/a", "4", ".db.confd-1", "5")
	must(t, os.Symlink("v", root+"/w"))
	must(t, os.Symlink("..", root+"/v/up"))
	b, log := open(t, root)
	want(t, b, "[{/.hidden 1} {/db.bak 2} {/v/a 4} {/w/a 4}]", "/")
	wantText(t, log, "db~ is skipped", "up is skipped")

	root = t.TempDir()
	swap(t, root, "._a", "1")
	b, log = open(t, root)
	if want(t, b, "[{/._a 1}]", "/"); log.Len() > 0 {
		t.Error(log)
	}
}

func TestFolders(t *testing.T) {
	first, second := write(t, t.TempDir(), "a", "1", "b", "1"), write(t, t.TempDir(), "b", "2")
	b, _ := open(t, first, second)
	want(t, b, "[{/a 1} {/b 2}]", "/")
	for path, text := range map[string]string{first + "/a": "is not a directory", first + "/no": "create or mount"} {
		b, _ = open(t, path)
		_, err := b.Read(t.Context(), []string{"/x"})
		wantText(t, err, text)
	}
	t.Setenv("CREDENTIALS_DIRECTORY", second)
	b, _ = open(t)
	want(t, b, "[{/b 2}]", "/")
	t.Setenv("CREDENTIALS_DIRECTORY", "")
	_, err := New(Config{})
	wantText(t, err, "set -dir, or")
}

func TestFaultsStayWithTheirKeys(t *testing.T) {
	root := write(t, t.TempDir(), "good", "1", "big", "")
	must(t, os.Truncate(root+"/big", maxFileSize+1))
	must(t, os.Symlink("nowhere", root+"/link"))
	for i := range 5 {
		name := fmt.Sprint("/many/", i)
		must(t, os.Truncate(write(t, root, name, "")+name, maxFileSize))
	}
	b, _ := open(t, root)
	failed := want(t, b, "[{/good 1}]", "/big", "/good", "/link/below", "/many")
	wantText(t, failed["/big"], "64 MiB")
	wantText(t, failed["/link/below"], "symlink")
	wantText(t, failed["/many"], "256 MiB")
	must(t, failed["/good"])
}

func TestEmptyFiles(t *testing.T) {
	root := write(t, t.TempDir(), "a", "1", "b", "")
	b, log := open(t, root)
	want(t, b, "[{/a 1} {/b }]", "/a", "/b")
	wantText(t, log, "b has 0 bytes")
	write(t, root, "a", "")
	want(t, b, "[{/b }]", "/b") // a read of other keys forgets nothing
	for range 2 {
		wantText(t, want(t, b, "[{/b }]", "/a", "/b")["/a"], "lost its content")
	}
	write(t, root, "a", "\n")
	want(t, b, "[{/a }]", "/a")

	root = t.TempDir()
	b, _ = open(t, root)
	for _, value := range []string{"1", ""} {
		swap(t, root, "a", value)
		want(t, b, "[{/a "+value+"}]", "/")
	}
}

func TestEmptiedFolder(t *testing.T) {
	root := write(t, t.TempDir(), "a", "1", "b", "2")
	b, _ := open(t, root)
	want(t, b, "[{/a 1} {/b 2}]", "/")
	must(t, os.Remove(root+"/a"))
	must(t, want(t, b, "[{/b 2}]", "/")["/"])
	must(t, os.Remove(root+"/b"))
	for range 2 {
		if failed := want(t, b, "[]", "/a", "/b"); failed["/a"] != nil || !errors.Is(failed["/b"], backends.ErrUnknownGroup) {
			t.Errorf("failed: %v", failed)
		}
	}
}

func TestWatchOfPlainFiles(t *testing.T) {
	root := write(t, t.TempDir(), "app/a", "1\n")
	must(t, os.Symlink("nowhere", root+"/other"))
	b, _ := open(t, root)
	f := conformance.Follow(t, b, backends.Scope{Keys: []string{"/app"}})
	f.Await(map[string]string{"/app/a": "1"})
	write(t, root, "app/a", "2\n", "app/new/b.bak", "3\n")
	f.Await(map[string]string{"/app/a": "2", "/app/new/b.bak": "3"})
}
