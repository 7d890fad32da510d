package resource

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

const forever = 1000 * time.Hour

func TestAHungCommandShowsAndIsEnded(t *testing.T) {
	for command, limit := range map[string]time.Duration{"check": time.Minute, "verify": time.Minute, "reload": 5 * time.Minute} {
		for way, end := range map[string]func(*rig){
			"limit":  func(r *rig) { r.pass(limit) },
			"SIGHUP": func(r *rig) { r.runner.Reload() },
			"edit": func(r *rig) {
				r.change("conf.d/a.toml", "= '"+command, "= 'mended")
				r.runner.Refresh()
			},
		} {
			t.Run(command+" "+way, func(t *testing.T) {
				withRig(t, func(r *rig) {
					r.add("a", reload, verify, "check_cmd = 'check {{.src}}'")
					r.watch()
					r.on(command, takes(forever))
					r.put("a", "2")
					r.pass(10 * time.Second)
					r.wantState("a", "waiting at "+command)
					r.on(command, nil)
					r.take()
					end(r)
					r.pass(time.Second)
					r.wantFiles("a=2")
					r.wantState("a", "ok")
					if calls := r.take("reload", "mended"); len(calls) == 0 || calls[len(calls)-1].saw != "a=2" {
						r.t.Errorf("ran %+v", calls)
					}
				})
			})
		}
	}
}

func TestSIGHUPLetsAShortCommandFinish(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload, rollback)
		r.watch()
		r.on("reload", takes(9*time.Second))
		r.put("a", "2")
		r.runner.Reload()
		r.pass(time.Minute)
		r.wantCalls("reload(a=2)")
		r.wantFiles("a=2")
	})
}

func TestAnEditOfAnotherGroupEndsNoCommand(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload)
		r.watch()
		r.on("reload", takes(time.Minute))
		r.put("a", "2")
		r.add("b")
		r.runner.Refresh()
		r.pass(time.Hour)
		r.wantCalls("reload(a=2)")
	})
}

func TestAnOwedReloadOutlivesItsResource(t *testing.T) {
	for _, removed := range [][]string{{"a"}, {"a", "b"}} {
		withRig(t, func(r *rig) {
			r.add("a", reload)
			r.add("b", reload)
			r.add("c")
			r.watch()
			r.on("reload", fail)
			r.put("a", "2")
			for _, name := range removed {
				r.must(os.Remove(filepath.Join(r.dir, "conf.d", name+".toml")))
			}
			r.runner.Refresh()
			if r.pass(time.Hour); r.runner.Status().Healthy() {
				t.Error("the status is healthy")
			}
			r.on("reload", nil)
			r.take()
			r.pass(30 * time.Second)
			r.wantCalls("reload(a=2 b=1 c=1)")
			if r.wantFiles("a=2 b=1 c=1"); !r.runner.Status().Healthy() {
				t.Errorf("the status is %+v", r.runner.Status())
			}
		})
	}
}

func TestAnOwedReloadFollowsItsDest(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload)
		r.watch()
		r.on("reload", fail)
		r.put("a", "2")
		r.pass(time.Minute)
		r.change("conf.d/a.toml", "'reload'", "'mended'")
		r.must(os.Rename(filepath.Join(r.dir, "conf.d/a.toml"), filepath.Join(r.dir, "conf.d/b.toml")))
		r.runner.Refresh()
		r.pass(time.Second)
		r.wantCalls("mended(a=2)", "mended")
		r.pass(time.Hour)
		r.wantCalls("")
		r.wantFiles("a=2")
	})
}
