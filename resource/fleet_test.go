package resource

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/memkv"
	"github.com/confd/confd/resource/status"
)

// sharedStore serves several rigs. Package e2e has fleets on the real stores.
type sharedStore struct {
	mu     sync.Mutex
	keys   memkv.Snapshot
	sinks  map[backends.Sink]bool
	writes int
	// replica, unless nil, answers the reads that need not be fresh.
	replica *sharedStore
	// refusal, unless nil, answers each swap.
	refusal error
}

func (s *sharedStore) Close() error { return nil }

func (s *sharedStore) state() (state backends.State) {
	for key, value := range s.keys.Prefixed("") {
		state.Pairs = append(state.Pairs, memkv.Pair{Key: key, Value: value})
	}
	state.Secret = func(name string) bool { return strings.HasSuffix(name, "/secret") }
	return state
}

func (s *sharedStore) Read(ctx context.Context, prefixes []string) (backends.State, error) {
	if s.replica != nil && !backends.IsFresh(ctx) {
		return s.replica.Read(ctx, prefixes)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state(), nil
}

func (s *sharedStore) Watch(ctx context.Context, _ []string, sink backends.Sink) error {
	s.mu.Lock()
	sink.Replace(s.state())
	s.sinks[sink] = true
	s.mu.Unlock()
	<-ctx.Done()
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.sinks, sink)
	return ctx.Err()
}

func (s *sharedStore) set(key, value string) {
	change := memkv.Change{Key: key, Value: value, Deleted: value == ""}
	s.keys = s.keys.Apply(change)
	for sink := range s.sinks {
		sink.Apply([]memkv.Change{change})
	}
}

func (s *sharedStore) put(kv ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for pair := range slices.Chunk(kv, 2) {
		s.set(pair[0], pair[1])
	}
}

func (s *sharedStore) Get(_ context.Context, key string) (backends.Item, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	value, _ := s.keys.Get(key)
	return backends.Item{Key: key, Value: []byte(value), Version: value}, nil
}

func (s *sharedStore) List(_ context.Context, folder string, _ bool) (items []backends.Item, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, value := range s.keys.Prefixed(folder + "/") {
		items = append(items, backends.Item{Key: key, Value: []byte(value), Version: value})
	}
	return items, nil
}

func (s *sharedStore) Swap(_ context.Context, key, version string, value []byte) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.refusal != nil {
		return "", s.refusal
	}
	if old, _ := s.keys.Get(key); old != version {
		return "", backends.ErrConflict
	}
	s.writes++
	s.set(key, string(value))
	return string(value), nil
}

// fleet is hosts whose file app has the staged key /app/v and the live one /app/live.
type fleet struct {
	*sharedStore
	hosts    []*rig
	services []*service
}

const rolloutTable = "[rollout]\nname = 'edge'\nmax_unavailable = 2\nbake = '10s'\nlive_keys = ['/live']"

func withFleet(t *testing.T, size int, test func(f *fleet)) {
	withRig(t, func(first *rig) {
		f := &fleet{sharedStore: &sharedStore{sinks: map[backends.Sink]bool{}}}
		f.put("/app/v", "1", "/app/live", "a")
		for i := range size {
			r := &rig{t: first.t, dir: first.t.TempDir(), commands: map[string]func(call) error{}, stop: func() {}, backend: f.sharedStore}
			r.opts = Options{Confdir: r.dir, HostID: fmt.Sprint("host", i), ShutdownTimeout: time.Minute, Log: slog.New(slog.NewTextHandler(r, nil))}
			r.write("templates/t", `{{getv "/v"}}{{getv "/live"}}`)
			r.add("app", reload, health, rolloutTable)
			f.hosts, f.services = append(f.hosts, r), append(f.services, r.serve())
			defer func() {
				if r.stop(); first.t.Failed() {
					first.t.Log(r.log.String())
				}
			}()
		}
		test(f)
	})
}

func (f *fleet) start() {
	for _, r := range f.hosts {
		r.keepState()
		r.run(true, time.Hour)
	}
	f.pass(time.Minute)
}

func (f *fleet) pass(d time.Duration) { f.hosts[0].pass(d) }

func (f *fleet) edit(old, next string) {
	for _, r := range f.hosts {
		r.change("conf.d/app.toml", old, next)
		r.runner.Refresh()
	}
}

func (f *fleet) files() string {
	var all []string
	for _, r := range f.hosts {
		all = append(all, strings.TrimPrefix(r.files(), "app="))
	}
	return strings.Join(all, " ")
}

func (f *fleet) want(want string) {
	f.hosts[0].t.Helper()
	if got := f.files(); got != want {
		f.hosts[0].t.Fatalf("the hosts have %s, want %s", got, want)
	}
}

// wantSteps checks each state that the files go through in the next minutes.
func (f *fleet) wantSteps(want ...string) {
	f.hosts[0].t.Helper()
	got := []string{f.files()}
	for range 360 {
		f.pass(500 * time.Millisecond)
		got = slices.Compact(append(got, f.files()))
	}
	if !slices.Equal(got[1:], want) {
		f.hosts[0].t.Fatalf("the hosts go through %q, want %q", got[1:], want)
	}
}

func (f *fleet) command(do func(*Rollout, context.Context) error) {
	r := f.hosts[0]
	r.t.Helper()
	rollout, err := OpenRollout(r.t.Context(), backends.NewFeed(f, r.opts.Log), r.opts, "")
	r.must(err)
	defer rollout.Close()
	r.must(do(rollout, r.t.Context()))
}

func (f *fleet) status() (fleet status.Fleet) {
	f.command(func(r *Rollout, ctx context.Context) (err error) {
		fleet, err = r.Status(ctx)
		return err
	})
	return fleet
}

func TestGoodChangeGoesInWaves(t *testing.T) {
	withFleet(t, 6, func(f *fleet) {
		f.start()
		f.put("/app/v", "2")
		f.wantSteps("2a 1a 1a 1a 1a 1a", "2a 2a 2a 1a 1a 1a", "2a 2a 2a 2a 2a 1a", "2a 2a 2a 2a 2a 2a")
		if s := f.status(); !s.Done() || !f.hosts[5].runner.Status().Healthy() {
			f.hosts[0].t.Fatalf("the rollout is %+v", s)
		}
	})
}

func TestBadChangeReachesOneHost(t *testing.T) {
	withFleet(t, 3, func(f *fleet) {
		f.start()
		f.put("/app/v", "sick")
		f.wantSteps("sicka 1a 1a", "1a 1a 1a")
		last := f.hosts[2]
		if s := f.status(); !s.Refused() || s.HaltedBy != "host0" || !strings.Contains(s.Reason, "app: the service did not stay healthy") || s.Keys[0].Name != "/app/v" {
			last.t.Fatalf("the rollout is %+v", s)
		}
		for _, r := range f.hosts {
			r.wantState("app", "held at rollout")
		}
		f.put("/app/live", "b")
		f.pass(0)
		f.want("1b 1b 1b")

		// Every way to start gives the released keys.
		last.newContainer()
		writes := f.writes
		last.once(true)
		last.wantLog(1, "The rollout edge holds back a change (/app/v changed), and is halted: host0")
		rendering, err := RenderFiles(last.t.Context(), backends.NewFeed(f, last.opts.Log), last.opts, "app")
		last.must(err)
		out := string(rendering.Files[0].Content)
		if f.want("1b 1b 1b"); out != "1b" || f.writes != writes {
			last.t.Fatalf("render gives %s, after %d writes", out, f.writes-writes)
		}
		last.newContainer()
		last.watch()
		if f.want("1b 1b 1b"); !last.runner.Status().Ready {
			last.t.Fatal("a host on the released keys is not ready")
		}

		f.command((*Rollout).Retry)
		f.wantSteps("sickb 1b 1b", "1b 1b 1b")
		f.put("/app/v", "3")
		f.wantSteps("3b 1b 1b", "3b 3b 3b")
	})
}

func TestFailuresOnTheCanaryHalt(t *testing.T) {
	for want, spoil := range map[string]func(*fleet){
		"/v":              func(f *fleet) { f.put("/app/v", "") },
		"reload_cmd":      func(f *fleet) { f.hosts[0].on("reload", f.hosts[0].failOn("2")) },
		"during the bake": func(f *fleet) { f.pass(9 * time.Second); f.services[0].setDown(true) },
		"was paused": func(f *fleet) {
			f.pass(9 * time.Second)
			r := f.hosts[0]
			r.obey(r.runner.Pause(r.t.Context(), "", time.Second*5, ""))
		},
		"stopped during this host's turn": func(f *fleet) { f.pass(9 * time.Second); f.hosts[0].restart() },
		"aborted":                         func(f *fleet) { f.pass(9 * time.Second); f.command((*Rollout).Abort) },
	} {
		t.Run(want, func(t *testing.T) {
			withFleet(t, 2, func(f *fleet) {
				f.start()
				f.hosts[1].take()
				f.put("/app/v", "2")
				spoil(f)
				f.pass(5 * time.Minute)
				f.want("1a 1a")
				f.hosts[1].wantCalls("")
				if s := f.status(); !s.Refused() || !strings.Contains(s.Reason, want) {
					f.hosts[0].t.Fatalf("the rollout is %+v", s)
				}
			})
		})
	}
}

func TestRolloutPassesOverHosts(t *testing.T) {
	withFleet(t, 4, func(f *fleet) {
		f.start()
		paused := f.hosts[0]
		paused.obey(paused.runner.Pause(paused.t.Context(), "", 0, ""))
		f.services[1].setDown(true)
		f.put("/app/v", "2")
		f.pass(20 * time.Second)
		f.want("1a 2a 1a 1a")
		f.pass(20 * time.Second) // the unwell one has gone back, and the next is the canary
		f.want("1a 1a 2a 1a")
		f.wantSteps("1a 1a 2a 2a", "1a 2a 2a 2a")
		if s := f.status(); s.Hosts[0].Runs == s.Released {
			paused.t.Fatalf("the paused host counts as up to date in %+v", s)
		}
		paused.obey(paused.runner.Resume(paused.t.Context(), "", false))
		f.pass(time.Minute)
		f.want("2a 2a 2a 2a")
	})
}

func TestChangeThatCuresTheFleetPasses(t *testing.T) {
	withFleet(t, 2, func(f *fleet) {
		f.start()
		for _, s := range f.services {
			s.mu.Lock()
			s.old, s.loaded = "sick", "sick"
			s.mu.Unlock()
		}
		f.put("/app/v", "2")
		f.wantSteps("2a 1a", "2a 2a")
		f.hosts[0].wantLog(1, "this host reports: passed")
	})
}

func TestKeyThatNoTemplateUsesNeedsNoWave(t *testing.T) {
	withFleet(t, 3, func(f *fleet) {
		f.start()
		f.put("/app/unused", "1")
		f.pass(3 * time.Second)
		if s := f.status(); !s.Done() || s.Attempt != 1 {
			f.hosts[0].t.Fatalf("the rollout is %+v", s)
		}
	})
}

func TestPromoteAndRelease(t *testing.T) {
	withFleet(t, 4, func(f *fleet) {
		f.start()
		f.put("/app/v", "2")
		f.pass(6 * time.Second)
		f.command((*Rollout).Promote)
		f.pass(time.Second)
		f.want("2a 2a 2a 1a")
		f.put("/app/v", "3")
		f.command((*Rollout).Release)
		f.pass(5 * time.Second)
		f.want("3a 3a 3a 3a")
	})
}

func TestHostThatHasPassedKeepsTheCandidateAtARestart(t *testing.T) {
	withFleet(t, 2, func(f *fleet) {
		f.start()
		f.put("/app/v", "2")
		f.pass(18 * time.Second)
		r := f.hosts[0]
		r.take()
		r.keepState()
		r.opts.Program = struct{ Program }{}
		r.prepare(true)
		r.run(true, time.Hour)
		f.pass(time.Minute)
		f.want("2a 2a")
		r.wantCalls("", "reload")
	})
}

func TestEditLetsNoHaltedChangeThrough(t *testing.T) {
	withFleet(t, 2, func(f *fleet) {
		f.start()
		f.put("/app/v", "aborted")
		f.pass(9 * time.Second)
		f.command((*Rollout).Abort)
		f.pass(time.Minute)
		f.edit("keys = ['/']", "keys = ['/v', '/live']")
		f.wantSteps()
		if s := f.status(); !s.Refused() || !strings.Contains(s.Reason, "aborted") || s.Keys[0].Name != "/app/v" {
			f.hosts[0].t.Fatalf("the rollout is %+v", s)
		}
		f.command((*Rollout).Retry)
		f.wantSteps("aborteda 1a", "aborteda aborteda")
		f.put("/app/v", "2")
		f.wantSteps("2a aborteda", "2a 2a")
		// Nor does the first record, which still has the old keys, take the hosts back.
		f.edit("keys = ['/v', '/live']", "keys = ['/']")
		f.wantSteps()
	})
}

func TestAbandonedRecordGivesAnEditNoOldKeys(t *testing.T) {
	for name, release := range map[string]func(*fleet){
		"rolled out":       func(*fleet) {},
		"released by hand": func(f *fleet) { f.command((*Rollout).Release) },
	} {
		t.Run(name, func(t *testing.T) {
			withFleet(t, 2, func(f *fleet) {
				f.start()
				f.edit("keys = ['/']", "keys = ['/v', '/live']")
				f.pass(time.Minute)
				f.edit("keys = ['/v', '/live']", "keys = ['/']")
				f.pass(time.Minute)
				f.put("/app/v", "2")
				release(f)
				f.pass(time.Minute)
				f.want("2a 2a")
				f.edit("keys = ['/']", "keys = ['/v', '/live', '/more']")
				f.wantSteps()
			})
		})
	}
}

func TestLostRecordChangesNoFile(t *testing.T) {
	withFleet(t, 2, func(f *fleet) {
		f.start()
		items, _ := f.List(context.Background(), backends.RolloutPath, false)
		for _, item := range items {
			f.put(item.Key, "")
		}
		f.put("/app/v", "2", "/app/live", "b")
		f.pass(time.Minute)
		f.want("1b 1b")
		r := f.hosts[1]
		r.wantLog(1, "it is gone; this host keeps its current keys until you run confd rollout reset edge")
		r.keepState()
		r.once(false)
		r.watch()
		r.wantState("app", "failing at read")
		f.want("1b 1b")
		f.command((*Rollout).Reset)
		f.pass(time.Minute)
		f.want("2b 2b")
	})
}

func TestFirstKeysAreReleased(t *testing.T) {
	withFleet(t, 2, func(f *fleet) {
		f.put("/app/v", "", "/app/live", "")
		if f.start(); f.writes > 0 {
			f.hosts[0].t.Fatal("there is a record of no keys")
		}
		f.put("/app/live", "a", "/app/v", "1")
		f.pass(3 * time.Second)
		f.want("1a 1a")
	})
}

func TestRecordIsHiddenAndHasNoSecret(t *testing.T) {
	withFleet(t, 1, func(f *fleet) {
		r := f.hosts[0]
		f.put("/app/secret", "hunter2")
		r.change("conf.d/app.toml", "name =", "path = '/app/records'\nname =")
		r.write("templates/t", `{{ls "/"}}{{getv "/secret"}}`)
		f.start()
		f.want("[live secret v]hunter2")
		fleet := f.status()
		f.put("/app/secret", "other")
		f.pass(time.Minute)
		f.command(func(rollout *Rollout, ctx context.Context) error {
			record, _, _ := rollout.store.Record(ctx)
			keys, err := rollout.store.Fetch(ctx, record.Released)
			for _, view := range keys {
				if view.Len() != 1 || record.Released.ID != fleet.Released {
					r.t.Errorf("the copy has %v", view.List("/"))
				}
			}
			return err
		})
	})
}

func TestOnlyADaemonWithARolloutWrites(t *testing.T) {
	withFleet(t, 2, func(f *fleet) {
		f.hosts[0].opts.Noop = true
		f.hosts[1].change("conf.d/app.toml", rolloutTable, "")
		f.start()
		f.put("/app/v", "2")
		if f.pass(time.Minute); f.writes > 0 {
			f.hosts[0].t.Fatalf("%d writes", f.writes)
		}
		f.want(" 2a")
	})
}

func TestRolloutWhilePolling(t *testing.T) {
	withFleet(t, 2, func(f *fleet) {
		f.hosts[0].run(false, time.Hour)
		f.hosts[1].run(false, time.Minute)
		f.pass(10 * time.Second)
		f.put("/app/v", "2")
		f.wantSteps("2a 1a", "2a 2a")
	})
}

func TestWriteThatIsTakenBackBetweenPolls(t *testing.T) {
	withFleet(t, 1, func(f *fleet) {
		f.hosts[0].run(false, 10*time.Minute)
		f.pass(10 * time.Second)
		f.put("/app/v", "2")
		f.command((*Rollout).Release)
		f.pass(time.Minute)
		f.want("2a")
		f.put("/app/v", "1")
		f.pass(11 * time.Minute)
		f.want("1a")
	})
}

func TestDaemonThatMayNotWriteNamesTheFolder(t *testing.T) {
	withFleet(t, 1, func(f *fleet) {
		f.refusal = backends.ErrRefused
		f.start()
		f.want("")
		f.hosts[0].wantLog(1, "confd needs permission to write all keys below /confd/rollouts/edge: ")
	})
}

func TestReplicaDecidesNothing(t *testing.T) {
	withFleet(t, 1, func(f *fleet) {
		f.replica = &sharedStore{keys: f.keys}
		f.start()
		f.put("/app/v", "2")
		if s := f.status(); s.Done() {
			f.hosts[0].t.Fatalf("the gate passes at %+v", s)
		}
		f.wantSteps("2a")
		f.command((*Rollout).Release)
		f.wantSteps()
	})
}

func TestFaultsInTheRolloutTable(t *testing.T) {
	for table, want := range map[string]string{
		"[rollout]":                                     "has no name",
		"[rollout]\nname = 'a/b'":                       "only letters",
		"[rollouts]\nname = 'a'":                        "did you mean [rollout]",
		"[template.rollout]\nname = 'a'":                "a table of its own",
		"[rollout]\nname = 'a'\ncanery = 2":             `did you mean "canary"`,
		"[rollout]\nname = 'a'\nverify_cmd = 'x'":       "move it above",
		"[rollout]\nname = 'a'\nmax_unavailable = 0.25": "or a percentage",
		"[rollout]\nname = 'a'\npath = '/'":             "a folder of its own",
		"[rollout]\nname = 'a'\nlive_keys = ['/up/*']":  "no pattern",
		"[rollout]\nname = 'a'\nsource = 'etcd'":        "does not read",
		"[rollout]\nname = 'a'":                         "does not support compare-and-swap",
	} {
		withRig(t, func(r *rig) {
			r.add("a", reload, table)
			r.add("b", reload)
			r.once(false)
			r.wantFiles("")
			if !strings.Contains(strings.ReplaceAll(r.log.String(), `\"`, `"`), want) {
				r.t.Errorf("%s: the log lacks %q", table, want)
			}
		})
	}
	withRig(t, func(r *rig) {
		r.add("a", "[rollout]\nname = 'a'")
		r.add("b", "[rollout]\nname = 'a'\ncanary = 2")
		r.once(false)
		r.wantLog(1, "has conflicting settings")
	})
}

func TestHostThatLacksAResourceIsNoSecondCanary(t *testing.T) {
	for name, lines := range map[string][]string{"its reload group": {reload}, "another group": {"reload_cmd = 'other'", rolloutTable}} {
		t.Run(name, func(t *testing.T) {
			withFleet(t, 2, func(f *fleet) {
				f.put("/more/v", "m", "/more/live", "")
				for _, r := range f.hosts {
					r.write("templates/more", `{{getv "/v"}}`)
					r.add("more", lines...)
					r.change("conf.d/more.toml", "'t'", "'more'")
				}
				f.start()
				broken := f.hosts[1]
				broken.change("conf.d/more.toml", "keys = ['/']", "keys = ['/")
				broken.restart()
				broken.wantState("app", "failing at load")
				f.put("/app/v", "sick")
				f.pass(time.Minute)
				broken.wantCalls("")
			})
		})
	}
}
