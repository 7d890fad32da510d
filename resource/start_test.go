package resource

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/memkv"
)

var errDown = errors.New("connection refused")

func (r *rig) wantStatus(want string) {
	r.t.Helper()
	report := r.runner.Status()
	parts := []string{"starting"}
	if report.Ready {
		parts[0] = "ready"
	} else if report.Started {
		parts[0] = "started"
	}
	for _, res := range report.Resources {
		parts = append(parts, strings.TrimSuffix(fmt.Sprintf("%s %s at %s", res.Name, res.State, res.Step), " at "))
	}
	if n := len(report.Problems); n > 0 {
		parts = append(parts, fmt.Sprint(n, " problem"))
	}
	if len(report.Stores) > 0 && report.Stores[0].Cached {
		parts = append(parts, "cached")
	}
	if got := strings.Join(parts, "; "); got != want {
		r.t.Fatalf("the status is %q, want %q", got, want)
	}
}

func TestWaitForTheStoreAndThenForKeys(t *testing.T) {
	withRig(t, func(r *rig) {
		r.opts.Wait = time.Minute
		r.add("a", reload, "required_keys = ['/x']")
		r.outage(errDown)
		done := make(chan error)
		go func() { done <- r.newRunner().Prepare(r.t.Context()) }()
		r.pass(5 * time.Second)
		r.wantLog(1, "Waiting up to 1m0s for the store: connection refused")
		r.outage(nil)
		r.pass(5 * time.Second)
		r.wantLog(1, "for the required keys /x of a")
		r.wantFiles("")
		r.put("a/x", "x")
		if err := <-done; err != nil {
			t.Fatal(err)
		}
		r.wantFiles("a=1")
		r.wantCalls("")
	})
}

func TestWaitEndsOnTime(t *testing.T) {
	withRig(t, func(r *rig) {
		r.opts.Wait = time.Minute
		r.add("a", "required_keys = ['/x']")
		r.add("b")
		began := time.Now()
		r.once(false)
		r.wantFiles("b=1")
		if waited := time.Since(began); waited != time.Minute {
			t.Errorf("waited %s", waited)
		}
	})
}

func TestTheStartOfADaemon(t *testing.T) {
	for _, watch := range []bool{true, false} {
		withRig(t, func(r *rig) {
			r.opts.Wait = time.Minute
			r.add("a")
			r.add("late", "required_keys = ['/x']")
			r.add("never", "required_keys = ['/x']")
			r.outage(errDown)
			r.run(watch, time.Hour)
			r.pass(10 * time.Second)
			r.wantStatus("starting; a waiting at read; late waiting at read; never waiting at read")
			r.outage(nil)
			r.pass(10 * time.Second)
			r.wantStatus("starting; a ok; late waiting at render; never waiting at render")
			r.put("late/x", "x")
			r.pass(10 * time.Second)
			r.wantStatus("starting; a ok; late ok; never waiting at render")
			r.pass(31 * time.Second)
			r.wantStatus("started; a ok; late ok; never failing at render")
		})
	}
}

func TestADeniedPrefixEndsItsFirstPass(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload)
		r.add("b", reload, "depends_on = 'a'")
		r.add("c", "depends_on = 'a'")
		r.denied = map[string]error{"/a": errors.New("denied")}
		r.watch()
		r.wantStatus("started; a failing at read; b failing at depends; c failing at depends")
		r.mu.Lock()
		r.denied = nil
		r.mu.Unlock()
		r.pass(time.Minute)
		r.wantStatus("ready; a ok; b ok; c ok")
	})
}

func TestAStartFromTheCacheGivesTheLastGoodFiles(t *testing.T) {
	for _, mode := range []string{"watch", "poll", "once"} {
		withRig(t, func(r *rig) {
			r.opts.CacheDir, r.opts.CacheID = r.dir+"/cache", "store"
			r.add("a", reload, verify)
			r.add("b", reload)
			r.add("c", "depends_on = 'a'")
			r.watch()
			r.put("a", "2", "b", "bad")
			r.stop()
			os.RemoveAll(r.dir + "/out")
			r.outage(errDown)

			if mode == "once" {
				r.once(true)
			} else {
				r.run(mode == "watch", time.Hour)
				r.pass(5 * time.Second)
			}
			r.wantFiles("a=2 b=1 c=1")
			r.wantStatus("ready; a ok; b ok; c ok; cached")
			if mode == "once" {
				return
			}
			r.put("b", "3")
			r.outage(nil)
			r.pass(20 * time.Second)
			r.wantFiles("a=2 b=3 c=1")
			r.wantStatus("ready; a ok; b ok; c ok")
		})
	}
}

func TestTheCacheServesOnlyWhatItWasMadeFor(t *testing.T) {
	for name, change := range map[string]func(*rig){
		"store":  func(r *rig) { r.opts.CacheID = "other" },
		"prefix": func(r *rig) { r.opts.Prefix = "/other" },
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.opts.CacheDir = r.dir + "/cache"
				r.add("a")
				r.once(true)
				r.outage(errDown)
				r.once(true)
				change(r)
				r.once(false)
			})
		})
	}
}

func TestTheTimeFromAChangeToItsReload(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload)
		r.watch()
		r.on("reload", takes(2*time.Second))
		r.put("a", "2")
		r.put("a", "3") // waits for the first reload, and a gap
		r.pass(time.Minute)
		if h := r.runner.Status().ChangeToReload; h.Count != 2 || h.Sum != 6*time.Second+100*time.Millisecond {
			t.Errorf("%d reloads took %s", h.Count, h.Sum)
		}
	})
}

// fixed is a store that never changes.
type fixed map[string]string

func (f fixed) Close() error { return nil }

func (f fixed) Read(context.Context, []string) (state backends.State, _ error) {
	for key, value := range f {
		state.Pairs = append(state.Pairs, memkv.Pair{Key: key, Value: value})
	}
	return state, nil
}

// over makes the rig's store an optional layer over low.
func (r *rig) over(low fixed) {
	r.opts.Sources = nil
	for i, b := range []backends.Backend{low, r} {
		id := fmt.Sprint(i)
		r.opts.Sources = append(r.opts.Sources, backends.Source{
			Name: id, ID: id, CacheID: id, Optional: i == 1, Open: func(context.Context) (backends.Backend, error) { return b, nil },
		})
	}
}

func TestTheCacheKeepsAnOverrideThatChangedNothing(t *testing.T) {
	withRig(t, func(r *rig) {
		r.opts.CacheDir = r.dir + "/cache"
		r.add("a")
		r.put("a", "")
		r.over(fixed{"/a": "1"})
		r.watch()
		r.put("a", "1")
		r.stop()
		r.outage(errDown)
		r.over(fixed{"/a": "99"})
		r.once(true)
		r.wantFiles("a=1")
	})
}

func TestAMissingOptionalSourceRemovesNoFile(t *testing.T) {
	withRig(t, func(r *rig) {
		r.addSites()
		r.put("s/b", "1")
		r.over(fixed{"/s/a": "1"})
		r.once(true)
		r.outage(errDown)
		r.once(true)
		r.wantSites("a=1 b=1")
	})
}

func TestAnOptionalSourceIsStillMissedAfterAReload(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("first", reload)
		r.addSites()
		r.put("first", "", "s/b", "1")
		r.over(fixed{"/first": "1", "/s/a": "1"})
		r.once(true)
		r.over(fixed{"/first": "2", "/s/a": "1"})
		r.outage(errDown)
		r.once(true)
		r.wantSites("a=1 b=1 first=2")
	})
}
