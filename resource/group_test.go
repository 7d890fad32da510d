package resource

import (
	"testing"
	"time"

	"github.com/confd/confd/resource/internal/schedule"
)

func TestOneChangeIsOneCheckAndOneReload(t *testing.T) {
	withRig(t, func(r *rig) {
		for _, name := range []string{"a", "b", "c"} {
			r.add(name, reload, "check_cmd = 'check'")
		}
		r.run(true, time.Hour)
		r.wantCalls("check() reload(a=1 b=1 c=1)")
		r.put("a", "2", "c", "2")
		calls := r.take()
		if len(calls) != 2 || calls[1].saw != "a=2 b=1 c=2" || calls[1].changed != "a c" {
			t.Errorf("ran %+v", calls)
		}
		r.pass(time.Hour)
		r.wantCalls("")
		r.wantFiles("a=2 b=1 c=2")
	})
}

func TestNoSwapDuringAReload(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload)
		r.add("b", "reload_group = 'other'", "reload_cmd = 'other'")
		r.add("c", "reload_group = 'other'")
		r.watch()
		r.on("reload", takes(150*time.Second))
		r.put("a", "2")
		r.put("a", "3")
		r.put("c", "2")
		r.wantCalls("reload(a=2 b=1 c=1) other(a=2 b=1 c=2)")
		r.pass(149 * time.Second)
		r.wantFiles("a=2 b=1 c=2", ".a.confd-owed")
		r.wantLog(2, "is still running")
		r.pass(2 * time.Second)
		r.wantCalls("reload(a=3 b=1 c=2)")
	})
}

func TestASlowCheckMissesTheRound(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload)
		r.add("b", reload, "check_cmd = 'slow {{.src}}'")
		r.add("c", reload, "check_cmd = 'slower {{.src}}'")
		r.watch()
		r.on("slow", takes(10*time.Second))
		r.on("slower", takes(11*time.Second))
		r.put("a", "2", "b", "2", "c", "2")
		r.pass(schedule.Patience)
		r.wantCalls("reload(a=2 b=1 c=1)", "reload")
		r.pass(time.Second)
		r.put("a", "3")
		r.wantCalls("reload(a=3 b=1 c=1)")
		r.pass(time.Minute)
		r.wantCalls("reload(a=3 b=2 c=2)")
	})
}

func TestAHungCheckTimesOut(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", "check_cmd = 'check'")
		r.add("b", "check_cmd = 'check'", "check_cmd_timeout = 5")
		r.on("check", takes(time.Hour))
		began := time.Now()
		r.once(false)
		if took := time.Since(began); took != 65*time.Second {
			t.Errorf("took %s", took)
		}
		r.wantFiles("")
	})
}

func TestAFailedCheckIsRetriedQuietly(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload, "check_cmd = 'check {{.src}}'")
		r.add("b", reload)
		r.watch()
		r.on("check", fail)
		r.put("a", "2", "b", "2")
		r.wantCalls("reload(a=1 b=2)", "reload")
		r.pass(2 * time.Minute)
		if n := len(r.take("check")); n < 7 || n > 11 {
			t.Errorf("%d retries in two minutes", n)
		}
		r.wantLog(1, "Cannot update")
		r.on("check", nil)
		r.pass(time.Minute)
		r.wantCalls("reload(a=2 b=2)", "reload")
	})
}

func TestOnetimeReloadsAfterTheLastMember(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload)
		r.add("b", "reload_cmd = 'other'")
		r.add("c", reload, "check_cmd = 'check'")
		r.add("d")
		r.once(true)
		r.wantCalls("other(a=1 b=1) check(a=1 b=1) reload(a=1 b=1 c=1)")
		r.wantFiles("a=1 b=1 c=1 d=1")
	})
}

func TestPollingTakesTurnsButWaitsForNoHungGroup(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", "reload_cmd = 'first'")
		r.add("b", "reload_cmd = 'hung'")
		r.add("c", reload)
		r.on("first", takes(schedule.PollTurn/2))
		r.on("hung", takes(time.Hour))
		r.run(false, time.Minute)
		r.pass(2 * schedule.PollTurn)
		r.wantCalls("first(a=1) hung(a=1 b=1) reload(a=1 b=1 c=1)")
		r.put("c", "2")
		r.pass(time.Minute)
		r.wantCalls("reload(a=1 b=1 c=2)")
	})
}

func TestAResyncRendersNothingAndRepairsDrift(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write("templates/t", `{{datetime.UnixNano}}`)
		r.add("a", reload)
		r.watch()
		first := r.files()
		r.pass(time.Hour)
		r.wantCalls("")
		r.write("out/a", "edited")
		r.pass(10 * time.Minute)
		r.wantCalls("reload(" + first + ")")
	})
}

func TestReloadKeepsUnchangedGroupsAndNeverOverlaps(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload)
		r.add("b", "reload_cmd = 'other'")
		r.watch()
		r.on("reload", takes(10*time.Second))
		r.put("a", "2")
		r.add("c", reload)
		r.write("conf.d/b.toml", "broken")
		r.runner.Reload()
		r.pass(9 * time.Second)
		r.put("b", "2")
		r.wantCalls("reload(a=2 b=1) other(a=2 b=2)")
		r.wantLog(1, "last good version keeps running")
		r.pass(time.Minute)
		r.wantCalls("reload(a=2 b=2 c=1)")
	})
}

func TestRequiredKeys(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write("templates/t", `{{getvs "/up/*"}}`)
		r.add("a", reload, "required_keys = ['up/*']")
		r.put("a/up/x", "x")
		r.watch()
		r.put("a/up/x", "")
		r.pass(time.Minute)
		r.wantFiles("a=[x]")
		r.wantLog(1, `a.toml:7: no key matches "/up/*"`)
		r.put("a/up/y", "y")
		r.wantCalls("reload(a=[y])")
	})
}
