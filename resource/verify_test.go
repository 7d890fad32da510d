package resource

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/confd/confd/resource/internal/schedule"
)

func TestOneBadFileAmongMany(t *testing.T) {
	withRig(t, func(r *rig) {
		var change []string
		for i := range 200 {
			name := fmt.Sprintf("h%03d", i)
			r.add(name, reload, verify)
			change = append(change, name, "2")
		}
		change[2*77+1] = "bad"
		r.watch()
		r.put(change...)
		calls := r.take()
		last := calls[len(calls)-1]
		if len(calls) > 2+2*8+1+1 || slices.IndexFunc(calls, func(c call) bool { return c.name == "reload" }) != len(calls)-1 {
			t.Errorf("%d commands, want O(log n) verifies and then one reload", len(calls))
		}
		if strings.Count(last.saw, "=2") != 199 || !strings.Contains(last.saw, "h077=1") || strings.Contains(last.changed, "h077") {
			t.Errorf("the reload saw %s, changed: %s", last.saw, last.changed)
		}
		r.wantLog(1, "Rejected")
		r.pass(schedule.Appeal)
		r.take()
		r.pass(time.Hour)
		r.wantCalls("")
		r.put("h077", "2")
		r.wantFiles(strings.Replace(last.saw, "h077=1", "h077=2", 1))
	})
}

func TestARejectedNewFileIsRemoved(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload, verify)
		r.add("b", reload)
		r.put("b", "bad")
		r.once(false)
		r.wantCalls("reload(a=1)", "reload")
		r.wantFiles("a=1")
		r.once(false)
		r.wantCalls("", "reload")
	})
}

func TestPollingDoesNotRetryRejectedContent(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload, verify)
		r.put("a", "bad")
		r.run(false, time.Second)
		for range 2 {
			r.pass(time.Minute)
			r.wantCalls("verify(a=bad) verify() verify(a=bad) verify()") // with its one further try
			r.runner.Reload()
		}
	})
}

func TestRejectedContentGoesInOnceItFits(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("host", reload, verify)
		r.add("upstream", reload)
		r.on("verify", r.failOn("host=2 upstream=1"))
		r.watch()
		r.put("host", "2")
		r.wantFiles("host=1 upstream=1")
		r.pass(time.Minute)
		r.put("upstream", "2")
		r.wantCalls("reload(host=2 upstream=2)", "reload")
	})
}

func TestGoodDataReplacesBadFiles(t *testing.T) {
	withRig(t, func(r *rig) {
		for _, name := range []string{"a", "b", "c"} {
			r.add(name, reload, verify)
		}
		r.write("out/a", "bad")
		r.write("out/c", "bad")
		r.put("b", "bad")
		r.once(false)
		r.wantCalls("reload(a=1 c=1)", "reload")
	})
}

func TestASetBrokenByAnotherFileIsWatched(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload, verify)
		r.watch()
		r.write("out/foreign", "bad")
		r.put("a", "2")
		r.take()
		r.wantLog(1, "the problem may not be in this change")
		r.pass(time.Minute)
		r.wantCalls("", "reload")
		r.wantFiles("a=1 foreign=bad")
		r.wantLog(1, "the problem may not be in this change")
		r.wantLog(1, "Rejected the new")
		if err := os.Remove(filepath.Join(r.dir, "out/foreign")); err != nil {
			t.Fatal(err)
		}
		r.pass(2 * schedule.LongestRetry)
		r.wantCalls("reload(a=2)", "reload")
	})
}

func TestGroupsWithOneVerifyAreNotBlamedForEachOther(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload, verify)
		r.add("b", "reload_cmd = 'other'", verify)
		r.watch()
		r.on("verify", func(c call) error {
			time.Sleep(time.Second)
			return r.failOn("bad")(c)
		})
		r.put("a", "bad")
		r.put("b", "2")
		r.pass(time.Minute)
		r.wantFiles("a=1 b=2")
		r.wantLog(0, "b.toml")
	})
}

func TestShutdownInTheMiddleOfASiftLeavesAVerifiedSet(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload, verify)
		r.add("b", reload)
		r.watch()
		r.on("verify", func(call) error {
			time.Sleep(time.Second)
			return errRefused
		})
		r.put("a", "2", "b", "2")
		r.stop()
		r.wantCalls("verify(a=2 b=2)")
		r.wantFiles("a=1 b=1")
	})
}

func TestAPassingVerifyFailureLosesNoChange(t *testing.T) {
	for _, trouble := range []func(call) error{fail, takes(time.Hour)} {
		withRig(t, func(r *rig) {
			r.add("a", reload, verify)
			r.watch()
			r.on("verify", func(c call) error {
				r.on("verify", nil)
				return trouble(c)
			})
			r.put("a", "2")
			r.pass(2 * time.Minute)
			r.wantCalls("reload(a=2)", "reload")
		})
	}
}

func TestRejectedFilesDoNotSlowAGoodChange(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("good", reload, verify)
		for i := range 20 {
			r.add(fmt.Sprint("h", i), reload)
			r.put(fmt.Sprint("h", i), "bad")
		}
		r.watch()
		r.pass(time.Minute)
		r.take()
		r.put("good", "2")
		if calls := r.take(); len(calls) != 4 || calls[3].saw != "good=2" {
			t.Errorf("ran %d commands, want 3 verifies and a reload", len(calls))
		}
	})
}

func TestOnetimeKeepsGroupsWithOneVerifyApart(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload, verify)
		r.add("b", "reload_cmd = 'other'", verify)
		r.add("c", reload)
		r.put("a", "bad")
		r.once(false)
		r.wantCalls("other(b=1) reload(b=1 c=1)", "other", "reload")
	})
}

func TestAReloadSeesNoOtherGroupsTrial(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload, verify)
		r.add("b", "reload_cmd = 'other'", verify)
		r.watch()
		r.on("reload", takes(time.Hour))
		r.put("a", "2")
		r.take()
		r.put("b", "2")
		r.pass(4 * time.Minute)
		r.wantCalls("")
		r.wantState("b", "waiting at verify")
		r.pass(time.Minute) // the reload's time limit
		r.wantCalls("verify(a=2 b=2) other(a=2 b=2)")
	})
}
