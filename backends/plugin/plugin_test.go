//go:build unix

package plugin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/internal/conformance"
	"github.com/confd/confd/internal/testserver"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// script writes a plugin, to which $DIR is its own folder.
func script(t *testing.T, body string) Config {
	dir := t.TempDir()
	path := filepath.Join(dir, "confd-backend-test")
	testserver.WriteProgram(t, path, "#!/bin/sh\n"+body+"\n")
	return Config{Path: path, Env: []string{"PATH=" + os.Getenv("PATH"), "DIR=" + dir}}
}

const fileStore = `case $1 in
describe) echo "{\"description\": \"A file\", \"watch\": $WATCH}" ;;
read) cat "$DIR/state" ;;
watch) while now=$(cat "$DIR/state"); do [ "$now" = "$last" ] || printf '%s\n' "$now"; last=$now; sleep 0.02; done; exit 1 ;;
esac`

func TestConformance(t *testing.T) {
	for _, watch := range []string{"false", "true"} {
		t.Run("watch="+watch, func(t *testing.T) {
			t.Parallel()
			conformance.Run(t, func(t *testing.T) conformance.Store { return openStore(t, watch) })
		})
	}
}

func openStore(t *testing.T, watch string) conformance.Store {
	c := script(t, fileStore)
	c.Env = append(c.Env, "WATCH="+watch)
	b, err := New(t.Context(), c)
	must(t, err)
	if _, ok := b.(backends.Watcher); ok != (watch == "true") {
		t.Fatalf("it is a Watcher: %t", ok)
	}
	file, state := filepath.Join(filepath.Dir(c.Path), "state"), map[string]string{}
	save := func() {
		text, _ := json.Marshal(state)
		must(t, os.WriteFile(file+".new", text, 0o600))
		must(t, os.Rename(file+".new", file))
	}
	save()
	return conformance.Store{
		Backend: b, Atomic: true,
		Put: func(values map[string]string) {
			for key, value := range values {
				state[key] = value
			}
			save()
		},
		Delete: func(keys ...string) {
			for _, key := range keys {
				delete(state, key)
			}
			save()
		},
		Break: func() func() { must(t, os.Remove(file)); return save },
	}
}

func TestGarbageIsAnOutage(t *testing.T) {
	for out, want := range map[string]string{
		`null`: "other than a JSON object", `["s3cret"]`: "other than a JSON object", `s3cret`: "other than a JSON object",
		`{"a": "", "s3cret": 1}`: "not a string, in entry 2", `{"a": null}`: "not a string", `{"a": {"b": "s3cret"}}`: "not a string",
		`{"s3cret": "1", "/s3cret": "2"}`: "same key twice", `{"": "s3cret"}`: "empty key",
		`{} s3cret`: "more text", `{}{}`: "more text", `{}}`: "more text",
		`{"a": "1"`: "cut short", `{"a": "1",`: "cut short", `{"a": s3cret}`: "malformed", `{"a": "1",}`: "malformed", `{"a": "1"]`: "malformed",
		"{\"a\": \"\xff\"}": "not UTF-8",
	} {
		c := script(t, `printf '%s\n' "$OUT"`)
		c.Env = append(c.Env, "OUT="+out)
		conformance.WantError(t, conformance.ReadError(t, newReader(c)), "plugin confd-backend-test: read printed", want)
		sink := &states{}
		conformance.WantError(t, watcher{newReader(c)}.Watch(t.Context(), []string{"/"}, sink), "watch printed", want)
		if len(sink.seen) > 0 {
			t.Errorf("%s gave a state", out)
		}
	}
}

func TestExitStatus77IsARefusal(t *testing.T) {
	c := script(t, `case "$*" in */shut*) exit 77 ;; */down*) exit 1 ;; esac; echo {}`)
	if err := (watcher{newReader(c)}).Watch(t.Context(), []string{"/shut"}, &states{}); !errors.Is(err, backends.ErrRefused) {
		t.Errorf("the watch gave %v", err)
	}
	for _, prefixes := range [][]string{{"/shut"}, {"/down"}, {"/down", "/shut"}, {"/down", "/open", "/shut"}} {
		state, whole := newReader(c).Read(t.Context(), prefixes)
		for _, prefix := range prefixes {
			if err := cmp.Or(whole, state.Failed[prefix]); (err == nil) != (prefix == "/open") || errors.Is(err, backends.ErrRefused) != (prefix == "/shut") {
				t.Errorf("%s of %q gave %v", prefix, prefixes, err)
			}
		}
	}
}

func TestFailedRead(t *testing.T) {
	for body, want := range map[string]string{
		`true`:                         "printed nothing",
		`printf '{"a": "s3cret'`:       "cut short",
		`echo {}; kill -s KILL $$`:     "failed (signal: killed)",
		`yes s3cret`:                   "more than 64 MiB",
		`yes noise >&2`:                "more than 1 MiB on stderr",
		`printf 'a\033[2Jb' >&2; exit`: "was expected: a [2Jb",
		`echo {}; printf 's3cret\nno route\r\n\n' >&2; exit 3`: "read failed (exit status 3): no route",
	} {
		r := newReader(script(t, body))
		r.patience = testserver.Patience
		conformance.WantError(t, conformance.ReadError(t, r), want)
	}
}

// states is a sink that keeps what it is given.
type states struct {
	backends.Sink
	seen []backends.State
}

func (s *states) Replace(state backends.State) { s.seen = append(s.seen, state) }

func TestFailedWatch(t *testing.T) {
	for body, want := range map[string]struct {
		text   string
		states int
	}{
		`true`:                       {"exited, though", 0},
		`echo {}; exit 4`:            {"exit status 4", 1},
		`printf '{}\n{"a": "s3cret'`: {"middle of a line", 1},
		`printf '\357\273\277{}\r\n\r\n{"a":"1"}\r\n'`: {"exited, though", 2},
		`echo {}; echo null; echo {}; sleep 600`:       {"other than a JSON object", 1},
		`echo {}; sleep 600 &`:                         {"exited, though", 1},
		`yes ''`:                                       {"more than 10000 lines", 0},
		`cat /dev/zero`:                                {"more than 64 MiB", 0},
	} {
		sink, w := &states{}, watcher{newReader(script(t, body))}
		w.patience = testserver.Patience
		conformance.WantError(t, w.Watch(t.Context(), []string{"/"}, sink), want.text)
		if len(sink.seen) != want.states {
			t.Errorf("%s gave %d states, want %d", body, len(sink.seen), want.states)
		}
	}
}

func TestHang(t *testing.T) {
	for _, body := range []string{`sleep 600`, `echo; sleep 600`, `printf '{}\n{'; sleep 600`} {
		r := newReader(script(t, body))
		r.patience = 200 * time.Millisecond
		conformance.WantError(t, conformance.ReadError(t, r), "read did not finish within 200ms")
		conformance.WantError(t, watcher{r}.Watch(t.Context(), []string{"/"}, &states{}), "no whole line within 200ms")
	}
}

func TestArgumentsAndEnvironment(t *testing.T) {
	t.Setenv("CONFD_OWN", "inherited")
	c := script(t, `printf '\357\273\277{\r\n"app/args": "%s|%s|%s",\r\n"/app/env": "%s"}\r\n' "$1" "$2" "$3" "$CONFD_OWN"`)
	c.Env = nil
	readings := conformance.Read(t, newReader(c), "/app", "/b c")
	conformance.WantKeys(t, readings[0], map[string]string{"/app/args": "read|/app|/b c", "/app/env": ""})
}

func TestDescribe(t *testing.T) {
	d, err := Describe(t.Context(), script(t, `printf %s '{"description": "Two\nlines", "later": [1]}'`))
	if err != nil || d != (Description{Text: "Two lines"}) {
		t.Errorf("got %+v and %v", d, err)
	}
	for body, want := range map[string]string{
		`echo {}`: `no "description"`, `echo '{"description": "", "watch": "yes"}'`: "neither true nor false", `yes`: "more than 64 KiB",
	} {
		_, err := New(t.Context(), script(t, body))
		conformance.WantError(t, err, "describe printed", want)
	}
	c := script(t, "")
	testserver.WriteProgram(t, c.Path, "#!/bin/sh\r\necho\r\n")
	_, err = New(t.Context(), c)
	conformance.WantError(t, err, "cannot be run", "CRLF")
}

// stubborn ignores SIGTERM, and has a child that holds $DIR/pipe open for as long as it lives.
const stubborn = `trap '' TERM; (echo >&3; exec sleep 600) 3>"$DIR/pipe" & wait`

// wantEnded checks that end, called once the plugin of [stubborn] is running, ends its child.
func wantEnded(t *testing.T, c Config, start, end func()) {
	path := filepath.Join(filepath.Dir(c.Path), "pipe")
	must(t, exec.Command("mkfifo", path).Run())
	start()
	pipe, err := os.Open(path)
	must(t, err)
	defer pipe.Close()
	_ = pipe.SetDeadline(time.Now().Add(testserver.Patience)) // macOS has none for a FIFO
	_, err = pipe.Read(make([]byte, 1))
	must(t, err)
	end()
	if _, err := pipe.Read(make([]byte, 1)); os.IsTimeout(err) {
		t.Error("the plugin's child lives on")
	}
}

func TestCancelEndsTheGroup(t *testing.T) {
	c, ended := script(t, stubborn), make(chan error)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	wantEnded(t, c, func() {
		go func() { ended <- watcher{newReader(c)}.Watch(ctx, []string{"/"}, &states{}) }()
	}, cancel)
	conformance.WantError(t, <-ended, "canceled")
}

func TestNothingOutlivesConfd(t *testing.T) {
	if path := os.Getenv("TEST_PLUGIN"); path != "" {
		t.Fatal(conformance.ReadError(t, newReader(Config{Path: path, Env: os.Environ()})))
	}
	c := script(t, stubborn)
	confd := exec.Command(os.Args[0], "-test.run=^TestNothingOutlivesConfd$")
	confd.Env = append(c.Env, "TEST_PLUGIN="+c.Path)
	wantEnded(t, c, func() { must(t, confd.Start()) }, func() {
		must(t, confd.Process.Kill())
		_ = confd.Wait() // it was killed
	})
}

func TestExample(t *testing.T) {
	path, err := Find("host", "../../conf.d-examples/plugin")
	must(t, err)
	b, err := New(t.Context(), Config{Path: path, Env: os.Environ()})
	must(t, err)
	out, err := exec.Command("uname", "-nr").Output()
	must(t, err)
	name, kernel, _ := strings.Cut(strings.TrimSpace(string(out)), " ")
	conformance.WantKeys(t, conformance.Read(t, b, "/host")[0], map[string]string{"/host/name": name, "/host/kernel": kernel})
}

func TestARefusedPrefixStallsOnlyItself(t *testing.T) {
	r := newReader(script(t, `case "$*" in *unknown*) exit 1 ;; *) echo '{"/web/a": "1"}' ;; esac`))
	readings := conformance.Read(t, r, "/unknown", "/web")
	conformance.WantError(t, readings[0].Err, "exit status 1")
	conformance.WantKeys(t, readings[1], map[string]string{"/web/a": "1"})
	if _, err := r.Read(t.Context(), []string{"/unknown/a", "/unknown/b"}); err == nil {
		t.Error("a plugin that refuses every prefix is not an outage")
	}
}
