package resource

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// newContainer leaves only the state folder.
func (r *rig) newContainer() {
	r.keepState()
	if err := os.RemoveAll(filepath.Join(r.dir, "out")); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) prepare(wantOK bool) {
	r.t.Helper()
	if err := r.newRunner().Prepare(r.t.Context()); (err == nil) != wantOK {
		r.t.Fatalf("Prepare returned %v", err)
	}
}

func TestRejectionSurvivesARestart(t *testing.T) {
	withRig(t, func(r *rig) {
		r.serve()
		r.add("a", reload, health)
		r.add("b", reload)
		r.restart()
		r.apply("a", "2", "b", "sick")
		r.take()
		r.keepState()
		if res := r.opts.State.Status().Resources[1]; res.Step != "health" {
			t.Fatalf("while stopped, b is %+v", res)
		}
		r.once(false)
		r.prepare(true)
		r.run(true, time.Minute)
		r.pass(time.Hour)
		r.wantCalls("", "reload")
		r.wantFiles("a=1 b=1")
		r.wantState("b", "failing at health")

		// The rest of its batch waits until health_cmd can judge it.
		r.keepState()
		r.put("b", "3")
		r.prepare(true)
		r.wantFiles("a=1 b=3")
		r.restart()
		r.wantFiles("a=2 b=3")
	})
}

func TestOtherCommandsEndARejection(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload, verify)
		r.restart()
		r.apply("a", "bad")
		r.keepState()
		r.take()
		r.once(false)
		r.wantCalls("")
		r.change("conf.d/a.toml", "'verify'", "'other'")
		r.once(true)
		r.wantFiles("a=bad")
	})
}

func TestSingleRunTriesAnOldRejectionBesideANewChange(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload, verify)
		r.add("b", reload)
		r.on("verify", func(c call) error { return errorIf(c.saw[2] != c.saw[6]) })
		r.restart()
		r.apply("b", "2")
		r.keepState()
		r.put("a", "2")
		r.once(true)
		r.wantFiles("a=2 b=2")
	})
}

func TestHoldSurvivesARestart(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write("templates/t", `{{getv "/" "none"}}`)
		r.history.ID = "first"
		r.add("a")
		r.restart()
		r.keepState()
		r.put("a", "")
		r.history.ID = "second"
		r.once(false)
		r.history.ID = "first" // which would pass for a delete
		r.restart()
		r.wantFiles("a=1")
		r.wantState("a", "failing at read")
		r.apply("a", "2")
		r.keepState()
		r.put("a", "")
		r.once(true)
		r.wantFiles("a=none")
	})
}

func TestStartWithAFault(t *testing.T) {
	faults := map[string]func(r *rig){
		"a missing key":     func(r *rig) { r.put("a", "", "b", "3") },
		"a refused value":   func(r *rig) { r.put("a", "bad") },
		"a broken template": func(r *rig) { r.write("templates/t", "{{") },
		"a denial":          func(r *rig) { r.denied = map[string]error{"/a": errRefused} },
	}
	disks := map[string]func(r *rig){
		"files in place": (*rig).keepState,
		"no files":       (*rig).newContainer,
		"a stock file":   func(r *rig) { r.newContainer(); r.write("out/a", "stock") },
	}
	for fault, spoil := range faults {
		for disk, reset := range disks {
			for _, program := range []bool{true, false} {
				t.Run(fault+" and "+disk, func(t *testing.T) {
					withRig(t, func(r *rig) {
						r.add("a", reload, verify)
						r.add("b", reload, "depends_on = ['a']")
						r.restart()
						r.apply("a", "2", "b", "2")
						reset(r)
						if spoil(r); program {
							r.prepare(true)
						} else {
							r.watch()
						}
						r.wantFiles("a=2 b=2")
						if report := r.runner.Status(); !report.Ready || report.Resources[0].State != "failing" {
							t.Fatalf("the report is %+v", report)
						}
					})
				})
			}
		}
	}
}

func TestStartWithABrokenResource(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a")
		r.restart()
		r.keepState()
		r.change("conf.d/a.toml", "keys =", "keys")
		r.prepare(true)
		r.write("out/a", "stock")
		r.prepare(false)
	})
}

func TestStartWithoutAHistoryFails(t *testing.T) {
	withRig(t, func(r *rig) {
		r.keepState()
		r.add("a")
		r.put("a", "")
		r.write("out/a", "stock")
		r.prepare(false)
		r.wantFiles("a=stock")
	})
}

func TestStartOfAForEachWithAFault(t *testing.T) {
	withRig(t, func(r *rig) {
		r.addChildren(reload, verify)
		r.put("sites/z", "1")
		r.restart()
		r.newContainer()
		r.put("sites/x", "bad", "sites/y", "2", "sites/z", "")
		r.prepare(true)
		if got := r.files(); got != "x=1 y=2" {
			t.Fatalf("with a bad child the files are %s", got)
		}
		r.newContainer()
		r.write("templates/site", "{{")
		r.watch()
		if got := r.files(); got != "x=1 y=2" {
			t.Fatalf("with a broken template the files are %s", got)
		}
		r.put("sites/x", "")
		r.write("templates/site", "{{getv .Key}}")
		r.runner.Refresh()
		r.pass(time.Minute)
		if got := r.files(); got != "y=2" {
			t.Fatalf("once mended the files are %s", got)
		}
	})
}

func TestRolledBackFilesComeBackInANewContainer(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload)
		r.restart()
		r.apply("a", "2")
		r.obey(r.runner.Rollback(r.t.Context(), "a", 0))
		r.newContainer()
		r.write("out/a", "stock")
		if err := os.Chtimes(filepath.Join(r.dir, "out/a"), time.Time{}, time.Now().Add(-time.Hour)); err != nil {
			t.Fatal(err)
		}
		r.prepare(true)
		r.wantFiles("a=1")
	})
}

func (r *rig) stateHas(text string) (found bool) {
	err := filepath.WalkDir(filepath.Join(r.dir, "state"), func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			var content []byte
			content, err = os.ReadFile(path)
			found = found || strings.Contains(string(content), text)
		}
		return err
	})
	if err != nil {
		r.t.Fatal(err)
	}
	return found
}

func TestSecretsStayOffTheDisk(t *testing.T) {
	t.Setenv("PASSWORD", "hunter2")
	withRig(t, func(r *rig) {
		r.write("templates/t", `{{getv "/"}} {{include "p"}}`)
		r.write("templates/p", `{{getenv "PASSWORD"}}`)
		r.add("a", reload)
		r.restart()
		r.apply("a", "2")
		r.apply("a", "3")
		r.obey(r.runner.Rollback(r.t.Context(), "a", 0))
		r.wantFiles("a=2 hunter2")
		if r.restart(); r.stateHas("hunter2") {
			t.Fatal("the secret is on disk")
		}
		r.wantError("only with -cache-secrets")(r.runner.Rollback(r.t.Context(), "a", 0))
		if diff, _ := r.runner.Diff("a", 2); !diff.Contents[0].Missing {
			t.Fatalf("the diff is %+v", diff)
		}

		r.obey(r.runner.Resume(r.t.Context(), "", false))
		r.opts.StateSecrets = true
		r.restart()
		if r.keepState(); !r.stateHas("hunter2") {
			t.Fatal("the secret is not on disk, although that was asked for")
		}
		r.opts.StateSecrets = false
		r.write("templates/p", "plain")
		r.watch()
		if r.keepState(); r.stateHas("hunter2") || !r.stateHas("3 plain") {
			t.Fatal("the secret is still on disk, or the plain file is not")
		}
	})
}

func TestSecondConfdOnlyReadsTheState(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a")
		r.restart()
		r.obey(r.runner.Pause(r.t.Context(), "a", 0, ""))
		second, err := OpenState(filepath.Join(r.dir, "state"), nil)
		if !errors.Is(err, ErrStateBusy) || second.Status().Resources[0].Pause == nil {
			t.Fatalf("got %v and %+v", err, second.Status())
		}
		if _, err := ReadState(filepath.Join(r.dir, "none"), nil); !errors.Is(err, fs.ErrNotExist) {
			t.Fatal(err)
		}
	})
}

func TestOwedReloadIsMadeWithoutARender(t *testing.T) {
	hindrances := map[string]func(r *rig){
		"a pause":           func(r *rig) { r.obey(r.opts.State.Pause(r.t.Context(), "", 0, "")) },
		"a broken template": func(r *rig) { r.write("templates/t", "{{"); r.write("templates/site", "{{") },
	}
	for name, hinder := range hindrances {
		for _, dest := range []string{"a", "x"} {
			t.Run(name+" of "+dest, func(t *testing.T) {
				withRig(t, func(r *rig) {
					r.add("a", reload)
					r.addChildren(reload)
					r.restart()
					r.keepState()
					r.take()
					r.write("out/."+dest+".confd-owed", `{"version":1}`)
					hinder(r)
					r.run(true, time.Hour)
					r.pass(time.Minute)
					r.wantCalls("reload(a=1 x=1 y=1)")
				})
			})
		}
	}
}

func TestPausedBundleKeepsAnEditWhenAMemberIsMissing(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload, "bundle = 'b'")
		r.add("b", reload, "bundle = 'b'", "check_cmd = 'check {{.src}}'")
		r.restart()
		r.obey(r.runner.Pause(r.t.Context(), "a", 0, ""))
		for range 2 {
			r.newContainer()
			r.write("out/a", "mine")
			later := time.Now().Add(time.Hour)
			if err := os.Chtimes(filepath.Join(r.dir, "out/a"), later, later); err != nil {
				t.Fatal(err)
			}
			r.watch()
			r.wantFiles("a=mine b=1")
		}
		r.newContainer()
		r.watch()
		r.wantFiles("a=1 b=1")
	})
}

func TestCausesAfterAStartWithoutAChange(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload, "check_cmd = 'check {{.src}}'")
		r.on("check", fail)
		r.restart()
		r.on("check", nil)
		r.apply("a", "2")
		r.obey(r.runner.Pause(r.t.Context(), "a", 0, ""))
		r.put("a", "3")
		r.restart()
		r.obey(r.runner.Resume(r.t.Context(), "a", false))
		r.wantHistory("a", "1 failed [start; revision 1] a added", "2 applied [/a changed; revision 2] a added", "3 applied [resume; revision 3] a changed")
	})
}

// The restore gives the scheduler a target, with a rejection that the change of b has tried again.
func TestRestoredTargetIsNotRenderedWithoutInput(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload, verify, "required_keys = ['/']")
		r.add("b", reload, verify)
		r.restart()
		r.apply("a", "bad")
		r.newContainer()
		r.put("a", "")
		r.watch()
		r.apply("b", "2")
		r.wantFiles("a=1 b=2")
		r.apply("a", "3")
		r.wantFiles("a=3 b=2")
	})
}

func TestPauseBeforeTheFirstFileStartsNoProgram(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload)
		r.keepState()
		r.obey(r.opts.State.Pause(r.t.Context(), "", 0, ""))
		r.prepare(false)
		r.wantLog(1, "a was paused before confd had created its files")
	})
}

func TestProgramStartsOnWhatWorkedAfterARejection(t *testing.T) {
	for value, want := range map[string]string{"sick too": "a=1", "2": "a=2"} {
		withRig(t, func(r *rig) {
			r.serve()
			r.add("a", reload, health)
			r.restart()
			r.apply("a", "sick")
			r.newContainer()
			r.put("a", value)
			r.opts.Program, r.opts.Watch = struct{ Program }{}, true
			r.prepare(true)
			r.wantFiles("a=1")
			ctx, cancel := context.WithTimeout(r.t.Context(), time.Minute)
			defer cancel()
			r.runner.Run(ctx)
			r.wantFiles(want)
		})
	}
}
