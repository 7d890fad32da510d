package resource

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// disagree fails unless the files pool and site have the same content.
func disagree(c call) error {
	files := map[string]string{}
	for _, file := range strings.Fields(c.saw) {
		name, text, _ := strings.Cut(file, "=")
		files[name] = text
	}
	if files["pool"] != files["site"] {
		return errRefused
	}
	return nil
}

func TestFilesThatPassOnlyTogetherGoInWhicheverComesFirst(t *testing.T) {
	for judge, line := range map[string]string{"verify": verify, "reload": rollback} {
		for _, order := range [][2]string{{"pool", "site"}, {"site", "pool"}} {
			t.Run(judge+" "+order[0], func(t *testing.T) {
				withRig(t, func(r *rig) {
					r.add("pool", reload, line)
					r.add("site", reload, "depends_on = ['pool']")
					r.on(judge, disagree)
					r.watch()
					r.put(order[0], "2")
					r.pass(18 * time.Second)
					r.wantFiles("pool=1 site=1")
					r.put(order[1], "2")
					r.pass(time.Second)
					r.wantFiles("pool=2 site=2")
					r.wantState("pool", "ok")
					r.wantState("site", "ok")
				})
			})
		}
	}
}

func TestARejectedDependencyIsNotTriedForADependentThatIsInSync(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("pool", reload, rollback)
		r.add("site", reload, "depends_on = ['pool']")
		r.on("reload", r.failOn("bad"))
		r.watch()
		r.put("pool", "bad")
		r.pass(time.Minute)
		r.take()
		r.put("site/unused", "x")
		r.pass(time.Minute)
		r.wantCalls("")
		r.wantFiles("pool=1 site=1")
	})
}

func TestDependsOnHoldsAcrossGroupsWhateverTheCause(t *testing.T) {
	for name, cause := range map[string]func(*rig){
		"edit": func(r *rig) { r.edit("templates/t", `<{{getv "/"}}>`) },
		"repair": func(r *rig) {
			r.must(os.RemoveAll(filepath.Join(r.dir, "out")))
			r.runner.Reload()
		},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.add("app", reload, "depends_on = ['db']")
				r.add("db", "reload_cmd = 'first'")
				r.watch()
				r.on("first", takes(time.Second))
				cause(r)
				r.pass(time.Minute)
				if calls := r.take(); len(calls) != 2 || calls[0].name != "first" || calls[1].at.Sub(calls[0].at) != time.Second {
					r.t.Errorf("ran %+v", calls)
				}
			})
		})
	}
}

func TestOnetimeReloadsOneStateOfTheStore(t *testing.T) {
	for _, lines := range [][]string{{reload}, {reload, verify}, {reload, rollback}} {
		withRig(t, func(r *rig) {
			r.add("a", lines...)
			r.add("b", "reload_cmd = 'write'")
			r.add("c", reload)
			r.on("write", func(call) error {
				r.put("a", "2", "c", "2")
				return nil
			})
			r.once(true)
			r.wantCalls("reload(a=2 b=1 c=2)", "reload")
			r.wantFiles("a=2 b=1 c=2")
		})
	}
}

func TestAnEditKeepsThePacing(t *testing.T) {
	for _, edit := range [][2]string{{"check", "other"}, {"'reload'", "'reload now'"}} {
		withRig(t, func(r *rig) {
			r.add("a", reload, "check_cmd = 'check {{.src}}'", "min_reload_interval = '30s'")
			r.watch()
			r.put("a", "2")
			r.change("conf.d/a.toml", edit[0], edit[1])
			r.runner.Refresh()
			r.pass(19 * time.Second)
			r.wantCalls("", "reload")
			r.pass(time.Second)
			r.wantCalls("reload(a=2)", "reload")
		})
	}
}

func TestAChecksVerdictIsNotReusedInALaterWave(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload, "check_cmd = 'check'")
		r.add("b", reload, "check_cmd = 'check'", "depends_on = ['a']")
		r.watch()
		r.put("a", "2", "b", "2")
		r.wantCalls("check(a=1 b=1) check(a=2 b=1) reload(a=2 b=2)")
	})
}

func TestPollingRendersOnceAnIntervalWhateverTheSources(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload)
		r.over(fixed{"/a": "low"})
		r.write("templates/t", `{{getv "/"}} {{(datetime).UnixNano}}`)
		r.run(false, time.Minute)
		r.take()
		r.pass(9*time.Minute + 30*time.Second)
		if n := len(r.take()); n < 9 || n > 10 {
			t.Errorf("%d renders", n)
		}
	})
}

func TestAResourceInAnEmptyConfdirIsRenderedAtOnce(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write("conf.d/README", "")
		r.watch()
		r.add("a")
		r.runner.Refresh()
		r.pass(0)
		r.wantFiles("a=1")
	})
}
