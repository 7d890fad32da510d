package resource

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/confd/confd/internal/stage"
)

func TestAGoodEditGoesInWhenTheServiceIsBack(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload, rollback)
		r.watch()
		r.on("reload", fail)
		r.edit("templates/t", `<{{getv "/"}}>`)
		r.pass(time.Hour)
		r.on("reload", nil)
		r.pass(time.Minute)
		r.wantFiles("a=<1>")
		r.wantState("a", "ok")
	})
}

func TestAChangeThatStopsTheServiceIsNotTriedForEver(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload, rollback)
		r.watch()
		var downUntil time.Time
		r.on("reload", func(c call) error {
			if c.saw == "a=bad" {
				downUntil = c.at.Add(100 * time.Millisecond)
			}
			if c.at.Before(downUntil) {
				return errRefused
			}
			return nil
		})
		r.put("a", "bad")
		r.pass(time.Minute)
		r.take()
		r.pass(time.Hour)
		r.wantCalls("")
		r.wantFiles("a=1")
	})
}

func TestAFailedReloadMakesNoTemplateTheLastGoodOne(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload)
		r.on("reload", r.failOn("bad"))
		r.watch()
		r.edit("templates/t", `bad{{getv "/"}}`)
		r.edit("templates/t", "{{")
		r.pass(time.Minute)
		r.wantFiles("a=1")
	})
}

func TestManyBadChildrenDoNotHoldUpAGoodOne(t *testing.T) {
	withRig(t, func(r *rig) {
		r.addSites(reload, verify)
		var good, bad []string
		for i := range 400 {
			good, bad = append(good, fmt.Sprint("s/", i), "1"), append(bad, fmt.Sprint("s/", i), "bad")
		}
		r.put(append(good, "s/good", "1")...)
		r.watch()
		r.on("verify", func(c call) error {
			time.Sleep(50 * time.Millisecond)
			return r.failOn("bad")(c)
		})
		r.put(bad...)
		r.put("s/good", "2")
		r.pass(15 * time.Second)
		if calls := r.take("reload"); len(calls) != 1 || !strings.Contains(calls[0].saw, "good=2") || strings.Contains(calls[0].saw, "bad") {
			t.Errorf("%d reloads", len(calls))
		}
	})
}

func TestTwoRunsOnOneDestLeaveNoRejectedFile(t *testing.T) {
	for second, want := range map[string]string{"bad too": "a=1", "bad": "a=1", "2": "a=2"} {
		withRig(t, func(r *rig) {
			r.add("a", reload, verify)
			r.once(true)
			r.on("verify", func(c call) error {
				time.Sleep(time.Second)
				return r.failOn("bad")(c)
			})
			var runs sync.WaitGroup
			for _, value := range []string{"bad", second} {
				r.put("a", value)
				runner := r.newRunner()
				runs.Go(func() {
					if err := runner.Once(r.t.Context()); (err == nil) != (value == "2") {
						t.Errorf("the run with %q returned %v", value, err)
					}
				})
				r.pass(300 * time.Millisecond)
			}
			runs.Wait()
			r.wantFiles(want)
		})
	}
}

func TestADaemonWaitsOutAnotherConfdsLock(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload, verify)
		r.once(true)
		r.on("verify", takes(time.Minute/2))
		r.put("a", "2")
		other := r.newRunner()
		go func() { _ = other.Once(r.t.Context()) }()
		r.pass(time.Second)
		r.watch()
		r.wantState("a", "failing at write")
		r.pass(time.Minute)
		r.wantState("a", "ok")
		r.wantCalls("reload(a=2)")
		r.wantFiles("a=2")
	})
}

func TestAKilledRunsLockIsTakenOver(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload)
		r.watch()
		r.write("out/.a.confd-lock", "")
		r.put("a", "2")
		r.wantFiles("a=2")
		r.stop()
		r.must(os.WriteFile(filepath.Join(r.dir, "out/.a.confd-lock"), nil, 0o600))
		r.once(true)
		r.wantFiles("a=2")
	})
}

func TestADaemonUndoesAKilledRunsBatchInEveryFolder(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", verify)
		r.add("b", verify)
		r.change("conf.d/a.toml", "out/a", "elsewhere/a")
		r.watch()
		var batch stage.Batch
		var lock stage.Lock
		for _, name := range []string{"elsewhere/a", "out/b"} {
			dest := filepath.Join(r.dir, name)
			_, err := lock.Add(dest)
			r.must(err)
			f, err := stage.Write(dest, []byte("bad"), stage.Attrs{Mode: 0o644, UID: os.Geteuid(), GID: os.Getegid()}, func(error) {})
			r.must(err)
			r.must(batch.Add([]*stage.File{f}))
			r.must(f.Install())
		}
		batch.Abandon()
		lock.Abandon()
		r.put("b", "bad too")
		r.wantFiles("b=1")
		r.wantLog(2, "Restored")
	})
}
