package resource

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/shell"
	"github.com/confd/confd/memkv"
	"github.com/confd/confd/resource/internal/command"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// rig runs a Runner on fake time. The files are real; the store and the commands,
// which would stop the fake clock, are the rig's own. Package e2e has real ones.
type rig struct {
	t      *testing.T
	dir    string
	opts   Options
	runner *Runner
	stop   func()
	// backend, if set, takes the place of the rig's own store.
	backend backends.Backend

	mu       sync.Mutex
	store    memkv.Snapshot
	sink     backends.Sink
	down     error
	denied   map[string]error
	history  backends.History
	log      bytes.Buffer
	calls    []call
	commands map[string]func(call) error
}

// call is one run of a command, which is known by its first word.
type call struct {
	name, arg string
	at        time.Time
	changed   string // names in CONFD_CHANGED_FILES
	saw       string // the output folder, as rig.files gives it
	ctx       context.Context
}

func withRig(t *testing.T, test func(r *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, dir: t.TempDir(), commands: map[string]func(call) error{}, stop: func() {}}
		r.opts = Options{Confdir: r.dir, ShutdownTimeout: time.Minute, Log: slog.New(slog.NewTextHandler(r, nil))}
		r.write("templates/t", `{{getv "/"}}`)
		r.on("verify", r.failOn("bad"))
		defer func() {
			r.stop()
			if t.Failed() {
				t.Log(r.log.String())
			}
		}()
		test(r)
	})
}

func (r *rig) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(p)
}

func (r *rig) write(name, text string) {
	path := filepath.Join(r.dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
		r.t.Fatal(err)
	}
}

// add makes a resource that renders the key /NAME, at first "1", to out/NAME.
func (r *rig) add(name string, lines ...string) {
	r.write("conf.d/"+name+".toml", fmt.Sprintf("[template]\nsrc = 't'\ndest = '%s/out/%s'\nprefix = '/%[2]s'\nkeys = ['/']\n%s\n",
		r.dir, name, strings.Join(lines, "\n")))
	r.put(name, "1")
}

// put sets names to values in one transaction. An empty value deletes.
func (r *rig) put(kv ...string) {
	var changes []memkv.Change
	for pair := range slices.Chunk(kv, 2) {
		changes = append(changes, memkv.Change{Key: "/" + pair[0], Value: pair[1], Deleted: pair[1] == ""})
	}
	r.mu.Lock()
	r.store = r.store.Apply(changes...)
	r.history.Revision++
	sink, revision := r.sink, r.history.Revision
	r.mu.Unlock()
	if sink != nil {
		backends.ApplyAt(sink, revision, changes)
	}
	synctest.Wait()
}

func (r *rig) Close() error { return nil }

func (r *rig) Read(context.Context, []string) (state backends.State, _ error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for key, value := range r.store.Prefixed("") {
		state.Pairs = append(state.Pairs, memkv.Pair{Key: key, Value: value})
	}
	state.Failed, state.History = r.denied, r.history
	return state, r.down
}

func (r *rig) Watch(ctx context.Context, prefixes []string, sink backends.Sink) error {
	state, err := r.Read(ctx, prefixes)
	if err != nil {
		return err
	}
	sink.Replace(state)
	r.setSink(sink)
	<-ctx.Done()
	r.setSink(nil)
	return ctx.Err()
}

// outage makes reads fail with err, until it is called with nil.
func (r *rig) outage(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.down = err
}

func (r *rig) setSink(sink backends.Sink) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sink = sink
}

// on gives a command a behaviour. Others succeed at once.
func (r *rig) on(name string, do func(call) error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.commands[name] = do
}

var errRefused = errors.New("exit status 1")

func fail(call) error { return errRefused }

// failOn fails while the output folder holds text.
func (r *rig) failOn(text string) func(call) error {
	return func(c call) error {
		if strings.Contains(c.saw, text) {
			return errRefused
		}
		return nil
	}
}

func takes(d time.Duration) func(call) error {
	return func(c call) error {
		select {
		case <-time.After(d):
			return nil
		case <-c.ctx.Done():
			return c.ctx.Err()
		}
	}
}

func (r *rig) shell(ctx context.Context, cmd shell.Command) (shell.Output, error) {
	if cmd.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, cmd.Timeout)
		defer cancel()
	}
	c := call{at: time.Now(), saw: r.files(), ctx: ctx}
	c.name, c.arg, _ = strings.Cut(cmd.Line, " ")
	for _, variable := range cmd.Env {
		if list, ok := strings.CutPrefix(variable, command.ChangedVariable+"="); ok {
			c.changed = strings.NewReplacer(r.dir+"/out/", "", "\n", " ").Replace(list)
		}
	}
	r.mu.Lock()
	r.calls = append(r.calls, c)
	do := r.commands[c.name]
	r.mu.Unlock()
	if do == nil {
		return shell.Output{}, nil
	}
	return shell.Output{}, do(c)
}

func (r *rig) newRunner() *Runner {
	r.runner = NewRunner(backends.NewFeed(cmp.Or[backends.Backend](r.backend, r), r.opts.Log), r.opts)
	r.runner.shell = r.shell
	return r.runner
}

func (r *rig) run(watch bool, interval time.Duration) {
	ctx, cancel := context.WithCancel(r.t.Context())
	var running sync.WaitGroup
	r.opts.Watch, r.opts.Interval = watch, interval
	runner := r.newRunner()
	running.Go(func() { runner.Run(ctx) })
	r.stop = func() {
		cancel()
		running.Wait()
	}
	synctest.Wait()
}

// watch starts the daemon, lets its first pass end and forgets the commands that it ran.
func (r *rig) watch() {
	r.run(true, 10*time.Minute)
	r.pass(10 * time.Second)
	r.take()
}

func (r *rig) once(wantOK bool) {
	r.t.Helper()
	if err := r.newRunner().Once(r.t.Context()); (err == nil) != wantOK {
		r.t.Fatalf("Once returned %v", err)
	}
}

func (r *rig) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// take returns the commands run since it was last called: those with one of the names, or all.
func (r *rig) take(names ...string) []call {
	r.mu.Lock()
	defer r.mu.Unlock()
	calls := r.calls
	r.calls = nil
	return slices.DeleteFunc(calls, func(c call) bool { return len(names) > 0 && !slices.Contains(names, c.name) })
}

// wantCalls checks the commands run since the last take, each as "name(what it saw)".
func (r *rig) wantCalls(want string, names ...string) {
	r.t.Helper()
	var got []string
	for _, c := range r.take(names...) {
		got = append(got, fmt.Sprintf("%s(%s)", c.name, c.saw))
	}
	if strings.Join(got, " ") != want {
		r.t.Fatalf("ran  %s\nwant %s", strings.Join(got, " "), want)
	}
}

// files describes the visible files of the output folder as "a=1 b=2".
func (r *rig) files() string {
	var all []string
	for _, name := range r.names(false) {
		text, _ := os.ReadFile(filepath.Join(r.dir, "out", name))
		all = append(all, name+"="+string(text))
	}
	return strings.Join(all, " ")
}

func (r *rig) names(hidden bool) (names []string) {
	entries, _ := os.ReadDir(filepath.Join(r.dir, "out"))
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") == hidden {
			names = append(names, entry.Name())
		}
	}
	return names
}

// wantFiles checks the output folder, and that it has no hidden files but these.
func (r *rig) wantFiles(want string, hidden ...string) {
	r.t.Helper()
	if got := r.files(); got != want || !slices.Equal(r.names(true), hidden) {
		r.t.Fatalf("the files are %q and %q, want %q and %q", got, r.names(true), want, hidden)
	}
}

func (r *rig) wantLog(times int, text string) {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	log := strings.NewReplacer(r.dir+"/conf.d/", "", `\"`, `"`).Replace(r.log.String())
	if n := strings.Count(log, text); n != times {
		r.t.Errorf("the log has %q %d times, want %d", text, n, times)
	}
}

const (
	reload     = "reload_cmd = 'reload'"
	verify     = "verify_cmd = 'verify'"
	allowEmpty = "allow_empty = true"
)

// wantState checks how a resource stands, as "ok" or "failing at check".
func (r *rig) wantState(name, want string) {
	r.t.Helper()
	for _, res := range r.runner.Status().Resources {
		if res.Name == name {
			if got := strings.TrimSuffix(fmt.Sprintf("%s at %s", res.State, res.Step), " at "); got != want {
				r.t.Fatalf("%s is %s (%s), want %s", name, got, res.Error, want)
			}
			return
		}
	}
	r.t.Fatalf("there is no resource %s", name)
}

// change replaces text in a file of the confdir.
func (r *rig) change(name, old, next string) {
	r.t.Helper()
	text, err := os.ReadFile(filepath.Join(r.dir, name))
	if err != nil || !strings.Contains(string(text), old) {
		r.t.Fatalf("%s has no %q: %v", name, old, err)
	}
	r.write(name, strings.Replace(string(text), old, next, 1))
}
