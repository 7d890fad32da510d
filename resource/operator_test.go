package resource

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// keepState stops the runner, and gives the next one the state folder anew, as a restart does.
func (r *rig) keepState() {
	r.t.Helper()
	if r.stop(); r.opts.State != nil {
		r.opts.State.Close()
	}
	var err error
	if r.opts.State, err = OpenState(filepath.Join(r.dir, "state"), r.opts.Log); err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(r.opts.State.Close)
}

func (r *rig) restart() {
	r.keepState()
	r.watch()
}

func (r *rig) apply(kv ...string) {
	r.put(kv...)
	r.pass(time.Minute)
}

func (r *rig) obey(_ any, err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
	synctest.Wait()
}

func (r *rig) wantError(want string) func(any, error) {
	return func(_ any, err error) {
		r.t.Helper()
		if err == nil || !strings.Contains(err.Error(), want) {
			r.t.Fatalf("got %v, want %q", err, want)
		}
	}
}

// wantHistory checks the newest changes of a resource, oldest first.
func (r *rig) wantHistory(name string, want ...string) {
	r.t.Helper()
	changes, err := r.opts.State.History(name)
	var got []string
	for _, c := range changes[:min(len(changes), len(want))] {
		line := fmt.Sprintf("%d %s [%s]", c.ID, c.Outcome, c.Cause.Text(5))
		for _, f := range c.Files {
			line += fmt.Sprintf(" %s %s", filepath.Base(f.Dest), f.Action)
		}
		got = append([]string{line}, got...)
	}
	if strings.Join(got, "\n") != strings.Join(want, "\n") {
		r.t.Fatalf("the history is (%v)\n%s\nwant\n%s", err, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func (r *rig) addChildren(lines ...string) {
	r.write("templates/site", `{{getv .Key}}`)
	r.write("conf.d/sites.toml", fmt.Sprintf("[template]\nsrc = 'site'\ndest = '%s/out/{{.Name}}'\nfor_each = '/sites'\n%s\n", r.dir, strings.Join(lines, "\n")))
	r.put("sites/x", "1", "sites/y", "1")
}

func TestHistoryTellsCausesAndOutcomes(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload, verify, "check_cmd = 'check {{.src}}'")
		r.restart()
		r.apply("a", "2", "a/new", "1")
		r.apply("a/new", "") // which changes no file
		r.apply("a", "bad")
		r.apply("a", "3")
		r.write("templates/t", `<{{getv "/"}}>`)
		r.runner.Refresh()
		r.pass(time.Minute)
		r.write("out/a", "by hand")
		r.pass(11 * time.Minute)
		r.on("check", fail)
		r.apply("a", "4")
		r.on("check", nil)
		r.on("reload", fail)
		r.pass(time.Minute)
		r.wantHistory("a", "1 applied [start; revision 1] a added", "2 applied [/a changed, /a/new added; revision 2] a changed",
			"3 rejected [/a changed; revision 4] a changed", "4 applied [/a changed; revision 5] a changed", "5 applied [edit; revision 5] a changed",
			"6 applied [repair] a changed", "7 failed [/a changed; revision 6] a changed", "8 installed [/a changed; revision 6] a changed")
		r.wantLog(1, "has been updated (/a changed, /a/new added; revision 2)")
		r.on("reload", nil)
		r.pass(time.Minute)
		r.restart()
		r.wantHistory("a", "8 applied [/a changed; revision 6] a changed")
		if diff, err := r.runner.Diff("a.toml", 6); err != nil || string(diff.Contents[0].Old) != "by hand" || string(diff.Contents[0].New) != "<3>" {
			t.Fatalf("the diff is %+v, %v", diff, err)
		}
		r.wantError("has no change 9")(r.runner.Diff("a", 9))
		r.wantError("there is no resource")(r.runner.History("zzzz"))
	})
}

func TestLogFollowsTheOrderOfEvents(t *testing.T) {
	withRig(t, func(r *rig) {
		r.serve()
		r.add("a", reload, health)
		r.watch()
		r.log.Reset()
		r.apply("a", "2")
		r.apply("a", "sick")
		rest := r.log.String()
		for _, want := range []string{"out of sync", "has been updated", "Reloaded for", "step=reload duration=0", "out of sync", "has been updated", "Rejected the new", "step=health duration=0", "Reloaded for"} {
			var found bool
			if _, rest, found = strings.Cut(rest, want); !found {
				t.Fatalf("%q is missing or out of order", want)
			}
		}
		r.wantLog(0, "sick")
	})
}

func TestPause(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload)
		r.add("b", reload, "depends_on = ['a']")
		r.add("c", reload)
		r.restart()
		if names, err := r.runner.Pause(r.t.Context(), "a", 0, "by hand"); err != nil || fmt.Sprint(names) != "[a b]" {
			t.Fatalf("paused %v, %v", names, err)
		}
		r.write("out/a", "mine")
		r.put("a", "2", "b", "2", "c", "2")
		<-r.runner.Reload()
		r.pass(time.Hour)
		r.wantFiles("a=mine b=1 c=2")
		r.wantState("b", "paused")
		r.wantError("since it depends on a")(r.runner.Resume(r.t.Context(), "b", false))

		r.keepState()
		r.once(true)
		r.restart()
		r.wantFiles("a=mine b=1 c=2")
		if report := r.runner.Status(); !report.Ready || report.Healthy() || report.Resources[0].Pause.Reason != "by hand" {
			t.Fatalf("the report is %+v", report)
		}
		r.obey(r.runner.Resume(r.t.Context(), "a", false))
		r.wantCalls("reload(a=2 b=2 c=2)")
		r.wantState("a", "ok")
	})
}

func TestPauseOfAllEndsByItself(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a")
		r.add("b")
		r.restart()
		r.obey(r.runner.Pause(r.t.Context(), "", time.Hour, ""))
		r.add("c")
		r.runner.Refresh()
		r.obey(r.runner.Resume(r.t.Context(), "b", false))
		r.put("a", "2", "b", "2")
		r.pass(59 * time.Minute)
		r.wantFiles("a=1 b=2")
		r.pass(time.Minute + time.Second)
		r.wantFiles("a=2 b=2 c=1")
	})
}

func TestPauseMeetsWorkUnderWay(t *testing.T) {
	withRig(t, func(r *rig) {
		r.serve()
		r.add("a", reload, health, "check_cmd = 'check {{.src}}'")
		r.restart()
		r.on("check", takes(time.Second))
		r.put("a", "2")
		r.obey(r.runner.Pause(r.t.Context(), "a", 0, ""))
		r.pass(time.Minute)
		r.wantFiles("a=1")

		r.obey(r.runner.Resume(r.t.Context(), "", false))
		r.pass(time.Minute)
		r.put("a", "sick")
		r.pass(5 * time.Second)
		r.obey(r.runner.Pause(r.t.Context(), "a", 0, ""))
		r.wantFiles("a=2") // so that no later restore can undo an edit by hand
	})
}

func TestRollbackOfABundle(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload, verify, "bundle = 'x'")
		r.add("b", "bundle = 'x'")
		r.restart()
		r.apply("a", "2", "b", "2")
		r.apply("b", "3")
		r.apply("a", "bad")
		r.take()
		r.wantError("was never installed")(r.runner.Rollback(r.t.Context(), "a", 4))
		r.wantState("a", "failing at verify")

		r.obey(r.runner.Rollback(r.t.Context(), "a", 0))
		r.wantCalls("verify(a=2 b=2) reload(a=2 b=2)")
		r.restart()
		r.obey(r.runner.Rollback(r.t.Context(), "b", 0))
		r.wantFiles("a=1 b=1")
		r.wantError("from that far back")(r.runner.Rollback(r.t.Context(), "a", 0))
		r.obey(r.runner.Rollback(r.t.Context(), "a", 3))
		r.apply("a", "5")
		r.pass(time.Hour)
		r.wantFiles("a=2 b=3")
		r.wantState("b", "paused")

		r.on("verify", r.failOn("a=1"))
		r.wantError("a is paused, but the rollback has failed: verify_cmd")(r.runner.Rollback(r.t.Context(), "a", 1))
		r.obey(r.runner.Resume(r.t.Context(), "b", false))
		r.wantFiles("a=5 b=3")
		r.wantHistory("b", "5 applied [rollback to before change 3] b changed", "6 applied [rollback to before change 2] a changed b changed",
			"7 applied [rollback to before change 5] a changed b changed", "8 rejected [rollback to before change 2] a changed b changed",
			"9 applied [resume; revision 6] a changed")
	})
}

func TestRollbackKeepsARejection(t *testing.T) {
	withRig(t, func(r *rig) {
		r.serve()
		r.add("a", reload, health)
		r.restart()
		r.apply("a", "2")
		r.apply("a", "sick")
		r.take()
		r.obey(r.runner.Rollback(r.t.Context(), "a", 0))
		r.obey(r.runner.Resume(r.t.Context(), "a", false))
		r.pass(time.Hour)
		r.wantCalls("reload(a=1)", "reload")
		r.obey(r.runner.Resume(r.t.Context(), "a", true))
		r.pass(time.Hour)
		r.wantCalls("reload(a=sick) reload(a=1)", "reload")
	})
}

func TestRollbackToTheFileBeforeConfd(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write("out/a", "stock")
		r.add("a", reload)
		r.restart()
		r.obey(r.runner.Rollback(r.t.Context(), "a", 0))
		r.wantFiles("a=stock")
	})
}

func TestRollbackOfAForEach(t *testing.T) {
	withRig(t, func(r *rig) {
		r.addChildren(reload)
		r.restart()
		r.apply("sites/x", "", "sites/y", "2", "sites/z", "1")
		r.take()
		r.obey(r.runner.Rollback(r.t.Context(), "sites", 0))
		r.wantCalls("reload(x=1 y=1)")
		r.obey(r.runner.Resume(r.t.Context(), "sites", false))
		r.pass(time.Minute)
		r.wantCalls("reload(y=2 z=1)")
		r.wantHistory("sites", "2 applied [/sites/x removed, /sites/y changed, /sites/z added; revision 2] x removed y changed z added",
			"3 applied [rollback to before change 2] x added y changed z removed", "4 applied [resume; revision 2] x removed y changed z added")

		r.obey(r.runner.Rollback(r.t.Context(), "sites", 1))
		r.keepState()
		r.obey(r.opts.State.Resume(r.t.Context(), "", false))
		r.watch()
		if got := r.files(); got != "y=2 z=1" {
			t.Fatalf("after a restart the files are %s", got)
		}
	})
}

func TestRollbackOfAChangeThatWasMadeByHandFirst(t *testing.T) {
	for b, files := range map[string]int{"2": 1, "3": 2} {
		withRig(t, func(r *rig) {
			r.add("a", reload, "bundle = 'b'")
			r.add("b", reload, "bundle = 'b'")
			r.restart()
			r.apply("b", "2")
			r.obey(r.runner.Pause(r.t.Context(), "a", 0, ""))
			r.write("out/a", "3")
			r.apply("a", "3", "b", b)
			r.obey(r.runner.Resume(r.t.Context(), "a", false))
			if changes, _ := r.runner.History("a"); len(changes) != 3 || len(changes[0].Files) != files {
				t.Fatalf("the history is %+v", changes)
			}
			r.obey(r.runner.Rollback(r.t.Context(), "a", 0))
			r.wantFiles("a=1 b=2")
		})
	}
}

func TestChildrenThatChangedUnseenShareAnEntry(t *testing.T) {
	withRig(t, func(r *rig) {
		r.addChildren(reload)
		r.restart()
		r.keepState()
		r.put("sites/x", "2", "sites/y", "2")
		r.opts.State.Close()
		r.opts.State = nil
		r.once(true)
		r.restart()
		r.wantHistory("sites", "1 applied [start; revision 1] x added y added", "2 applied [start; revision 2] x changed y changed")
	})
}
