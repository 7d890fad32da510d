package resource

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/confd/confd/internal/stage"
)

func TestOneBadChildDoesNotKeepTheProgramFromStarting(t *testing.T) {
	withRig(t, func(r *rig) {
		r.addSites("check_cmd = 'check {{.src}}'")
		r.add("z", "depends_on = ['sites']")
		r.on("check", func(c call) error {
			text, _ := os.ReadFile(c.arg)
			return r.failOn("bad")(call{saw: string(text)})
		})
		r.put("s/a", "1", "s/b", "1")
		r.once(true)
		r.put("s/a", "bad", "s/b", "2", "z", "2")
		r.must(r.newRunner().Prepare(r.t.Context()))
		r.wantSites("a=1 b=2 z=2")
		r.wantLog(1, "Cannot update")
		r.put("s/b", "bad")
		if err := r.newRunner().Prepare(r.t.Context()); err == nil {
			t.Error("it starts although every child fails")
		}
	})
}

func TestADaemonThatStartsWithoutChildrenHoldsTheFiles(t *testing.T) {
	withRig(t, func(r *rig) {
		r.addSites()
		r.put("s/a", "1", "s/b", "1")
		r.once(true)
		r.put("s/a", "", "s/b", "")
		r.watch()
		r.wantSites("a=1 b=1")
		r.wantState("sites", "failing at read")
		r.put("s/b", "2")
		r.wantSites("b=2")
		r.put("s/b", "") // which it has seen
		r.pass(time.Second)
		r.wantFiles("")
	})
}

func TestTheRecordIsRepairedWithItsFolder(t *testing.T) {
	withRig(t, func(r *rig) {
		r.addSites()
		r.put("s/a", "1", "s/b", "1")
		r.watch()
		r.must(os.RemoveAll(filepath.Join(r.dir, "out")))
		r.pass(10 * time.Minute)
		r.stop()
		r.put("s/b", "")
		r.once(true)
		r.wantSites("a=1")
	})
}

func TestAStaleRecordClaimsNoFile(t *testing.T) {
	withRig(t, func(r *rig) {
		rename := func(from, to string) {
			r.must(os.Rename(filepath.Join(r.dir, "conf.d", from), filepath.Join(r.dir, "conf.d", to)))
		}
		r.addSites()
		r.put("s/a", "1", "s/b", "1")
		r.once(true)
		rename("sites.toml", "other.toml")
		r.once(true)
		r.put("s/b", "")
		r.once(true)
		rename("other.toml", "sites.toml")
		r.write("out/b", "by hand")
		r.put("s/b", "2")
		r.once(false)
		r.wantSites("a=1 b=by hand")
	})
}

func (r *rig) addForEach(name, key string) {
	r.write("templates/site", `{{getv .Key}}`)
	r.write("conf.d/"+name+".toml", fmt.Sprintf("[template]\nsrc = 'site'\nfor_each = '%s'\ndest = '%s/out/{{.Name}}'\n%s\n", key, r.dir, reload))
}

func TestAChildMovesBetweenResources(t *testing.T) {
	for _, watch := range []bool{false, true} {
		withRig(t, func(r *rig) {
			r.addForEach("blue", "/blue")
			r.addForEach("green", "/green")
			r.put("blue/a", "1")
			if r.once(true); watch {
				r.watch()
			}
			r.take()
			for i, move := range [][2]string{{"blue/a", "green/a"}, {"green/a", "blue/a"}} {
				r.put(move[0], "", move[1], fmt.Sprint(i+2))
				if r.pass(time.Minute); !watch {
					r.once(true)
				}
				r.wantCalls(fmt.Sprintf("reload(a=%d)", i+2))
			}
			r.wantLog(0, "level=ERROR")
		})
	}
}

func TestAStagedFileOfAChildThatHasGoneIsRemoved(t *testing.T) {
	withRig(t, func(r *rig) {
		r.addSites()
		r.put("s/a", "1")
		r.write("out/.b.confd-new-abcdefghij", "1")
		r.once(true)
		r.wantSites("a=1")
	})
}

func TestNoEditLeavesAFileBehind(t *testing.T) {
	for name, c := range map[string]struct {
		edits   []string
		want    string
		stopped bool // it holds for an edit while confd is stopped too
	}{
		"for_each":    {[]string{"'/s'", "'/t'"}, "b=2 c=2", true},
		"prefix":      {[]string{"for_each", "prefix = '/p'\nfor_each"}, "c=3", true},
		"name":        {[]string{"{{.Name}}", "x{{.Name}}"}, "xa=1 xb=1", true},
		"folder":      {[]string{"out/", "elsewhere/"}, "", false},
		"no for_each": {[]string{"for_each = '/s'", "prefix = '/s/a'\nkeys = ['/']", "'site'", "'t'", "{{.Name}}", "plain"}, "plain=1", false},
	} {
		for _, watch := range []bool{true, false} {
			if !watch && !c.stopped {
				continue
			}
			t.Run(fmt.Sprint(name, " ", watch), func(t *testing.T) {
				withRig(t, func(r *rig) {
					r.addSites(reload)
					r.put("s/a", "1", "s/b", "1", "t/b", "2", "t/c", "2", "p/s/c", "3")
					if r.once(true); watch {
						r.watch()
					}
					for i := 0; i < len(c.edits); i += 2 {
						r.change("conf.d/sites.toml", c.edits[i], c.edits[i+1])
					}
					r.runner.Refresh()
					if r.pass(time.Minute); !watch {
						r.once(true)
					}
					if r.wantSites(c.want); len(r.names(true)) > 1 {
						r.t.Errorf("the records are %q", r.names(true))
					}
					r.wantState("sites", "ok")
				})
			})
		}
	}
}

func TestAnotherConfdsChildrenAreLeftAlone(t *testing.T) {
	withRig(t, func(r *rig) {
		r.addSites("prefix = '/${TENANT}'")
		r.put("one/s/a", "1", "two/s/b", "2")
		for _, tenant := range []string{"one", "two", "one"} {
			t.Setenv("TENANT", tenant)
			r.once(true)
		}
		r.wantSites("a=1 b=2")
	})
}

func TestNoopForgetsNoFileThatItLeaves(t *testing.T) {
	withRig(t, func(r *rig) {
		r.addSites()
		r.put("s/a", "1", "s/b", "1")
		r.once(true)
		r.opts.Noop = true
		r.watch()
		r.put("s/b", "", "s/c", "1")
		r.pass(time.Second)
		r.write("out/c", "by hand")
		r.opts.Noop = false
		r.runner.Configure(r.opts)
		r.pass(time.Second)
		r.wantSites("a=1 c=by hand")
	})
}

func TestARejectedChildThatMovesLeavesNoFailureBehind(t *testing.T) {
	withRig(t, func(r *rig) {
		r.addSites(verify, "reload_cmd = 'first'", "debounce = '2s'")
		r.write("conf.d/other.toml", "[template]\nsrc = 'site'\nfor_each = '/o'\ndest = '"+r.dir+"/out/{{.Name}}'")
		r.put("s/a", "1", "s/m", "1")
		r.watch()
		r.put("s/m", "bad")
		r.pass(time.Minute)
		r.wantState("sites", "failing at verify")
		r.put("s/m", "", "o/m", "2")
		r.pass(time.Minute)
		r.wantSites("a=1 m=2")
		r.wantState("sites", "ok")
	})
}

func TestAnEditDuringANewChildsCheckLeavesNoFolder(t *testing.T) {
	withRig(t, func(r *rig) {
		r.addSites("check_cmd = 'check'")
		r.change("conf.d/sites.toml", "{{.Name}}", "{{.Name}}/f")
		r.watch()
		r.on("check", func(c call) error { return errors.Join(takes(5*time.Second)(c), errRefused) })
		r.put("s/a", "1")
		r.on("check", nil)
		r.change("conf.d/sites.toml", "{{.Name}}/f", "{{.Name}}.x")
		r.runner.Refresh()
		r.pass(time.Minute)
		r.wantSites("a.x=1")
	})
}

func TestARejectedNewChildLeavesNoFolder(t *testing.T) {
	withRig(t, func(r *rig) {
		r.addSites(verify, reload)
		r.change("conf.d/sites.toml", "{{.Name}}", "{{.Name}}/f")
		r.watch()
		r.on("verify", func(c call) error {
			if strings.Contains(c.changed, "b/f") {
				return errRefused
			}
			return nil
		})
		r.on("reload", takes(time.Second))
		r.put("s/a", "1", "s/b", "1")
		r.pass(5 * time.Second)
		r.wantSites("a=")
	})
}

func TestAKilledRunsBatchIsUndoneAfterAnEditOfForEach(t *testing.T) {
	withRig(t, func(r *rig) {
		r.addSites(verify)
		r.put("s/a", "1", "t/b", "1")
		r.once(true)
		var batch stage.Batch
		removal := stage.Removal(filepath.Join(r.dir, "out/a"), func(error) {})
		r.must(errors.Join(batch.Add([]*stage.File{removal}), removal.Install()))
		batch.Abandon()
		r.change("conf.d/sites.toml", "'/s'", "'/t'")
		r.once(true)
		r.wantSites("b=1")
	})
}

func TestARemovalThatNoopLeavesEndsWithTheChildsReturn(t *testing.T) {
	withRig(t, func(r *rig) {
		r.addSites()
		r.put("s/a", "1", "s/b", "1")
		r.once(true)
		r.opts.Noop = true
		r.watch()
		r.put("s/b", "")
		r.wantState("sites", "differs")
		r.put("s/b", "1")
		r.pass(time.Second)
		r.wantState("sites", "ok")
	})
}
