package resource

import (
	"testing"
	"time"
)

const rollback = "on_reload_failure = 'rollback'"

func TestAFailedReloadBacksOffAndStaysOwed(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload)
		r.add("b", reload)
		r.watch()
		r.on("reload", fail)
		r.put("a", "2")
		r.pass(time.Hour)
		calls := r.take()
		for i := 1; i < len(calls); i++ {
			if wait, want := calls[i].at.Sub(calls[i-1].at), min(100*time.Millisecond<<min(i, 20), 30*time.Second); wait != want {
				t.Fatalf("the wait before try %d was %s, want %s", i+1, wait, want)
			}
		}
		if len(calls) < 120 {
			t.Fatalf("it gave up after %d tries", len(calls))
		}
		r.wantFiles("a=2 b=1", ".a.confd-owed")
		r.wantState("a", "failing at reload")

		r.on("reload", nil)
		r.pass(30 * time.Second)
		r.wantCalls("reload(a=2 b=1)")
		r.wantFiles("a=2 b=1")
		r.wantState("a", "ok")
	})
}

func TestAChangeOrSIGHUPMakesAnOwedReloadAtOnce(t *testing.T) {
	for want, nudge := range map[string]func(*rig){"a": func(r *rig) { r.runner.Reload() }, "a b": func(r *rig) { r.put("b", "2") }} {
		withRig(t, func(r *rig) {
			r.add("a", reload)
			r.add("b", reload)
			r.watch()
			r.on("reload", fail)
			r.put("a", "2")
			r.pass(time.Hour)
			r.take()
			r.on("reload", nil)
			nudge(r)
			r.pass(0)
			if calls := r.take(); len(calls) != 1 || calls[0].changed != want {
				t.Errorf("ran %+v", calls)
			}
		})
	}
}

func TestADebtAcrossRuns(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload, "reload_retries = 1")
		r.add("b", "depends_on = ['a']")
		r.on("reload", fail)
		r.once(false)
		r.wantCalls("reload(a=1) reload(a=1)")

		// The loop of an entrypoint ends although the service is not up yet.
		r.once(true)
		r.wantCalls("reload(a=1)")

		for _, flag := range []*bool{&r.opts.SyncOnly, &r.opts.Noop} {
			*flag = true
			r.once(true)
			*flag = false
		}
		r.wantCalls("")
		r.wantFiles("a=1 b=1", ".a.confd-owed")

		r.on("reload", nil)
		r.run(true, time.Minute)
		r.pass(time.Hour)
		r.wantCalls("reload(a=1 b=1)")
		r.wantFiles("a=1 b=1")
	})
}

func TestSyncOnlyMakesNoDebt(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload, verify, "check_cmd = 'check'")
		r.opts.SyncOnly = true
		r.once(true)
		r.opts.SyncOnly = false
		r.once(true)
		r.wantCalls("")
		r.wantFiles("a=1")
	})
}

func TestADebtIsNotPaidWithABrokenSet(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload, verify, "reload_retries = 0")
		r.on("reload", fail)
		r.once(false)
		r.take()
		r.write("out/foreign", "bad")
		r.once(true)
		r.wantCalls("verify(a=1 foreign=bad)")
	})
}

func TestRollback(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload, rollback)
		r.add("b", reload)
		r.add("c", reload)
		r.on("reload", r.failOn("bad"))
		r.watch()
		r.put("a", "bad", "b", "2")
		r.pass(time.Hour)
		r.wantCalls("reload(a=bad b=2 c=1) reload(a=1 b=1 c=1) reload(a=bad b=1 c=1) reload(a=1 b=1 c=1) reload(a=1 b=2 c=1)")
		r.wantFiles("a=1 b=2 c=1")
		r.wantState("a", "failing at reload")
		r.wantState("b", "ok")

		// What was rolled back holds up no later change, and is not tried with it.
		r.put("c", "2")
		r.wantCalls("reload(a=1 b=2 c=2)")
		r.pass(time.Minute)
		r.put("a", "1")
		r.wantCalls("")
		r.wantState("a", "ok")
	})
}

func TestRollbackWhileTheServiceIsDownLosesNoChange(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload, rollback)
		r.watch()
		r.on("reload", fail)
		r.put("a", "2")
		r.wantCalls("reload(a=2) reload(a=1)")
		r.on("reload", nil)
		r.pass(time.Minute)
		r.wantCalls("reload(a=1) reload(a=2)")
		r.wantFiles("a=2")
	})
}

func TestRollbackFreesADependentThatIsMended(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload, rollback)
		r.add("b", reload, "depends_on = ['a']")
		r.on("reload", r.failOn("bad"))
		r.watch()
		r.put("a", "2", "b", "bad")
		r.pass(time.Minute)
		r.take()
		r.put("b", "3")
		r.pass(time.Hour)
		r.wantCalls("reload(a=2 b=3)")
	})
}

func TestRollbackTakesNoHostages(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload, rollback)
		r.add("b", reload)
		r.on("reload", r.failOn("bad"))
		r.watch()
		r.put("a", "bad", "b", "2")
		r.pass(time.Minute)
		r.take()
		r.put("b", "3")
		r.pass(time.Minute)
		r.put("b", "4")
		r.wantCalls("reload(a=1 b=3) reload(a=1 b=4)")
		r.wantFiles("a=1 b=4")
	})
}

func TestADebtDoesNotBlockItsOwnCure(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload)
		r.add("b", "reload_cmd = 'other'", "depends_on = ['a']")
		r.add("c", reload, "depends_on = ['b']")
		r.on("reload", r.failOn("bad"))
		r.watch()
		for _, change := range [][]string{{"c", "bad"}, {"a", "2", "b", "2"}, {"c", "2"}} {
			r.put(change...)
			r.pass(time.Minute)
		}
		r.wantFiles("a=2 b=2 c=2")
	})
}

func TestRollbackFreesTheOthersWhenTheCulpritNoLongerRenders(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload, rollback)
		r.add("b", reload)
		r.on("reload", r.failOn("bad"))
		r.watch()
		r.put("a", "bad", "b", "2")
		r.put("a", "")
		r.pass(time.Minute)
		r.wantFiles("a=1 b=2")
	})
}
