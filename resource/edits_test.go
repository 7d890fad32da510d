package resource

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/settings"
)

// edit saves a file of the confdir, and lets the daemon pick it up.
func (r *rig) edit(name, text string) {
	r.write(name, text)
	r.runner.Refresh()
	r.pass(2 * time.Second)
}

func TestABrokenTemplateLeavesTheLastGoodOneRunning(t *testing.T) {
	for name, c := range map[string]struct{ edit, keys, step string }{
		"syntax":   {`{{getv "/"`, "", "render"},
		"render":   {`{{getv "/none"}}`, "", "render"},
		"check":    {`bad {{getv "/"}}`, "check_cmd = 'check {{.src}}'", "check"},
		"verify":   {`bad {{getv "/"}}`, verify, "verify"},
		"rollback": {`bad {{getv "/"}}`, "on_reload_failure = 'rollback'", "reload"},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.on("reload", r.failOn("bad"))
				r.on("check", func(c call) error {
					staged, _ := os.ReadFile(c.arg)
					return r.failOn("bad")(call{saw: string(staged)})
				})
				r.add("a", reload, c.keys)
				r.watch()
				r.edit("templates/t", c.edit)
				r.put("a", "2")
				r.pass(time.Minute)
				r.wantFiles("a=2")
				r.wantStatus("ready; a failing at " + c.step)

				r.take()
				r.pass(time.Hour)
				r.wantCalls("", "reload", "verify")
				r.edit("templates/t", `<{{getv "/"}}>`)
				r.wantCalls("reload(a=<2>)", "reload")
				r.wantStatus("ready; a ok")
			})
		})
	}
}

func TestBadKeysUnderABadEditAreNotTriedForEver(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload, verify)
		r.watch()
		r.edit("templates/t", `bad {{getv "/"}}`)
		r.put("a", "bad")
		r.pass(time.Minute)
		r.take()
		r.pass(time.Hour)
		r.wantCalls("")
		r.wantFiles("a=1")
	})
}

func TestTemplatesThatPassOnlyTogetherMayBeSavedApart(t *testing.T) {
	withRig(t, func(r *rig) {
		r.on("verify", func(c call) error {
			return r.failOn("1")(call{saw: strings.Repeat("1", strings.Count(c.saw, "new")%2)})
		})
		r.add("a", reload, verify)
		r.write("templates/u", "old")
		r.write("conf.d/b.toml", "[template]\nsrc = 'u'\ndest = '"+r.dir+"/out/b'\n"+reload)
		r.watch()
		r.edit("templates/t", "new")
		r.pass(time.Minute)
		r.wantFiles("a=1 b=old")
		r.edit("templates/u", "new")
		r.wantCalls("reload(a=new b=new)", "reload")
		r.wantStatus("ready; a ok; b ok")
	})
}

func TestUnchangedResourcesKeepTheirState(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write("templates/t", `{{getv "/"}}@{{datetime.Unix}}`)
		r.add("a", reload, verify)
		r.add("held", reload)
		r.watch()
		r.runner.Reload()
		r.pass(time.Minute)
		r.wantCalls("")

		r.put("held", "bad")
		r.pass(time.Minute)
		r.take()
		r.add("b", reload)
		r.runner.Refresh()
		r.pass(time.Minute)
		if calls := r.take("reload"); len(calls) != 1 || calls[0].changed != "b" {
			t.Errorf("the reloads were %+v, want one for b", calls)
		}
		r.wantStatus("ready; a ok; b ok; held failing at verify")
	})
}

func TestAnEditNeverStopsARunningResource(t *testing.T) {
	for name, c := range map[string]struct {
		edit   func(*rig)
		status string
	}{
		"a new file contradicts the group": {
			func(r *rig) { r.add("c", reload, "verify_cmd = 'other'"); r.add("d") },
			"a failing at load; b ok; c failing at load; d ok",
		},
		"a cycle":           {func(r *rig) { r.add("a", reload, verify, "depends_on = 'b'") }, "a failing at load; b failing at load"},
		"a dependency goes": {func(r *rig) { os.Remove(filepath.Join(r.dir, "conf.d/a.toml")) }, "a ok; b failing at load"},
		"conf.d goes":       {func(r *rig) { os.RemoveAll(filepath.Join(r.dir, "conf.d")) }, "a ok; b ok"},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.add("a", reload, verify)
				r.add("b", reload, "depends_on = 'a'")
				r.watch()
				c.edit(r)
				r.runner.Refresh()
				r.pass(time.Minute)
				r.wantLog(1, "last good versions keep running")
				r.wantStatus("ready; " + c.status + "; 1 problem")
				r.put("a", "2", "b", "2")
				if calls := r.take("reload"); len(calls) != 1 || calls[0].changed != "a b" {
					t.Errorf("the reloads were %+v, want one for a and b", calls)
				}
			})
		})
	}
}

func TestHalfAnEditIsNeverUsed(t *testing.T) {
	for _, watch := range []bool{true, false} {
		withRig(t, func(r *rig) {
			var writing atomic.Bool
			r.opts.Settled = func() bool { return !writing.Load() }
			r.add("a", reload)
			r.run(watch, time.Minute)
			r.pass(time.Second)
			r.take()
			writing.Store(true)
			r.write("templates/t", "")
			r.add("a")
			r.put("a", "2")
			r.pass(5 * time.Minute)
			r.wantCalls("reload(a=2)")
		})
	}
}

func TestACommentKeepsTheLastGoodTemplate(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload)
		r.watch()
		r.edit("templates/t", "{{")
		r.add("a", reload, "# a note")
		r.runner.Refresh()
		r.pass(time.Second)
		r.put("a", "2")
		r.wantCalls("reload(a=2)")
	})
}

func TestOnlyTheSameStoreInheritsTheLastGoodTemplate(t *testing.T) {
	for edit, want := range map[string]string{"nodes = ['new']": "a=old", "nodes = ['old']\npassword = '+key'": "a=old+key"} {
		withRig(t, func(r *rig) {
			r.opts.OwnSource = func(file string, content []byte) (backends.Source, []string, error) {
				s, _, warnings, err := settings.ReadBackend(file, content)
				open := func(context.Context) (backends.Backend, error) { return fixed{"/a": s.Nodes[0] + s.Password}, nil }
				return backends.Source{Name: s.Name, ID: s.Fingerprint(), Identity: s.Identity(), Open: open}, warnings, err
			}
			r.add("a", "[backend]", "backend = 'redis'", "nodes = ['old']")
			r.watch()
			r.write("templates/t", "{{")
			r.add("a", "[backend]", "backend = 'redis'", edit)
			r.runner.Refresh()
			r.pass(time.Minute)
			r.wantFiles(want)
		})
	}
}

func TestNewSettingsWaitForNoReloadAndKeepTheKeys(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload)
		r.add("b", "reload_cmd = 'other'")
		r.watch()
		r.on("reload", takes(time.Hour))
		r.put("a", "2")
		r.outage(errDown)
		r.opts.Interval = time.Minute
		r.runner.Configure(r.opts)
		r.edit("templates/t", `<{{getv "/"}}>`)
		r.wantFiles("a=2 b=<1>", ".a.confd-owed")
		r.on("reload", nil)
		r.pass(2 * time.Hour)
		r.wantFiles("a=<2> b=<1>")
		r.wantLog(1, "Cannot reload")
	})
}

func TestAPolledSupervisorDoesNotReloadAtItsStart(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write("templates/t", "{{datetime}}")
		r.add("a", reload)
		r.opts.Interval = time.Hour
		if err := r.newRunner().Prepare(r.t.Context()); err != nil {
			t.Fatal(err)
		}
		r.pass(time.Second)
		ctx, cancel := context.WithTimeout(r.t.Context(), time.Minute)
		defer cancel()
		r.runner.Run(ctx)
		r.wantCalls("")
	})
}

func TestNoResourcesIsNotReady(t *testing.T) {
	withRig(t, func(r *rig) {
		r.watch()
		r.wantStatus("started; 1 problem")
	})
}

func TestAnEmptyConfdirIsReadAgainAtTheDefaultInterval(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write("conf.d/README", "")
		r.run(false, 0)
		r.add("a")
		r.pass(9 * time.Minute)
		r.wantFiles("")
		r.pass(2 * time.Minute)
		r.wantFiles("a=1")
	})
}

func TestAPartialThatTheStoreNamesIsFollowed(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a")
		r.write("templates/t", `{{include (getv "/")}}`)
		r.write("templates/1", "one")
		r.watch()
		for _, name := range []string{"x", "y", "z", "1"} {
			r.put("a", name)
			r.pass(5 * time.Second)
		}
		r.edit("templates/1", "uno")
		r.wantFiles("a=uno")
	})
}
