package resource

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/confd/confd/resource/internal/foreach"
)

// addSites makes a resource with a file out/NAME for each child of /s.
func (r *rig) addSites(lines ...string) {
	r.write("templates/site", `{{getv .Key}}`)
	r.write("conf.d/sites.toml", fmt.Sprintf("[template]\nsrc = 'site'\nfor_each = '/s'\ndest = '%s/out/{{.Name}}'\n%s\n", r.dir, strings.Join(lines, "\n")))
}

// wantSites checks the output folder, whose only hidden file is the record, unless it is empty.
func (r *rig) wantSites(want string) {
	r.t.Helper()
	r.wantFiles(want, slices.DeleteFunc(r.names(true), func(name string) bool { return !strings.HasSuffix(name, ".confd-each") })...)
}

func TestFilesComeAndGoWithTheirChildren(t *testing.T) {
	withRig(t, func(r *rig) {
		r.addSites(reload, verify)
		r.put("s/a", "1", "s/b", "1")
		r.watch()
		r.wantSites("a=1 b=1")
		r.put("s/a", "2", "s/b", "", "s/c", "1")
		r.pass(time.Second)
		if calls := r.take(); len(calls) != 2 || calls[1].changed != "a b c" || calls[1].saw != "a=2 c=1" {
			t.Errorf("ran %+v, want one verify and one reload", calls)
		}
		r.stop()
		r.write("out/mine", "own")
		r.put("s/a", "")
		r.once(true)
		r.wantCalls("reload(c=1 mine=own)", "reload")
		r.put("s/c", "")
		r.once(false)
		r.wantLog(1, "/s no longer has any child keys, so its files are held")
		r.wantSites("c=1 mine=own")
		r.addSites(reload, verify, allowEmpty)
		r.once(true)
		r.wantFiles("mine=own")
	})
}

func TestAChangeRendersOnlyTheFilesThatReadIt(t *testing.T) {
	withRig(t, func(r *rig) {
		r.addSites(reload, "keys = ['/']")
		// Any render gives new content.
		r.write("templates/site", `{{datetime.Unix}}{{if eq (getv .Key) "x"}}{{getvs "/x/*"}}{{end}}{{getv "/all" ""}}`)
		r.put("s/a", "1", "s/b", "x", "s/c", "1")
		r.watch()
		for _, step := range [][3]string{
			{"s/a", "2", "a"}, {"x/1", "1", "b"}, {"other", "1", ""}, {"all", "1", "a b c"},
			{"s/c", "x", "c"}, {"s/b", "1", "b"}, {"x/1", "", "c"}, {"s/d", "1", "d"},
		} {
			r.put(step[0], step[1])
			r.pass(time.Hour)
			changed := ""
			for _, c := range r.take() {
				changed += c.changed
			}
			if changed != step[2] {
				t.Errorf("setting %s changed %q, want %q", step[0], changed, step[2])
			}
		}
		r.add("plain", reload)
		r.put("other", "2")
		r.runner.Reload()
		r.pass(time.Minute)
		if calls := r.take(); len(calls) != 1 || calls[0].changed != "plain" {
			t.Errorf("a new neighbour gave %+v", calls)
		}
		r.put("x/1", "2")
		r.pass(time.Minute)
		if calls := r.take(); len(calls) != 1 || calls[0].changed != "c" {
			t.Errorf("after that, a change gave %+v", calls)
		}
	})
}

func TestEachFileFailsOnItsOwn(t *testing.T) {
	withRig(t, func(r *rig) {
		r.addSites(reload, verify)
		r.put("s/a", "1", "s/b", "1")
		r.watch()
		r.put("s/a", "bad", "s/b", "2", "s/c/no-value", "1", "s/.hidden", "1", "s/new\nline", "1")
		r.pass(time.Minute)
		r.wantCalls("reload(a=1 b=2)", "reload")
		r.wantLog(1, `the child ".hidden" of /s is refused, since its file would be a hidden file`)
		r.wantLog(1, `control character`)
		if e := r.runner.Status().Resources[0].Error; !strings.HasPrefix(e, "4 failing") {
			t.Errorf("the status says %q", e)
		}
		r.put("s/a", "3", "s/c/no-value", "", "s/.hidden", "", "s/new\nline", "")
		r.pass(time.Minute)
		r.wantSites("a=3 b=2")
		r.wantStatus("ready; sites ok")
	})
}

func TestARemovalIsVerifiedAndItsReloadOwed(t *testing.T) {
	withRig(t, func(r *rig) {
		r.addSites(reload, verify, allowEmpty, "reload_retries = 0")
		r.put("s/a", "1", "s/b", "1")
		r.once(true)
		r.on("verify", func(c call) error {
			return r.failOn("gone")(call{saw: map[bool]string{false: "gone"}[strings.Contains(c.saw, "a=")]})
		})
		r.on("reload", fail)
		r.put("s/a", "", "s/b", "")
		r.once(false)
		if r.files() != "a=1" {
			t.Fatalf("the files are %s", r.files())
		}
		r.on("reload", nil)
		r.put("s/a", "1")
		r.take()
		r.once(true)
		r.wantCalls("reload(a=1)", "reload")
		r.wantSites("a=1")
	})
}

func TestADependentWaitsForAllOfTheFiles(t *testing.T) {
	for _, group := range []string{reload, "reload_cmd = 'other'"} {
		withRig(t, func(r *rig) {
			r.addSites(reload, verify)
			r.add("main", group, "depends_on = 'sites'")
			r.put("s/a", "1")
			r.watch()
			r.put("s/b", "bad", "main", "2")
			r.pass(time.Minute)
			r.wantSites("a=1 main=1")
			r.put("s/b", "1")
			r.pass(time.Minute)
			r.wantSites("a=1 b=1 main=2")
		})
	}
}

func TestEditsOfTheTemplateAndOfAPartial(t *testing.T) {
	withRig(t, func(r *rig) {
		r.addSites(reload)
		r.add("plain", reload)
		r.write("templates/p/x", "x")
		r.write("templates/t", `{{include "p/x"}}`)
		r.write("templates/site", `{{getv .Key}}{{include "p/x"}}`)
		r.put("s/a", "1", "s/b", "1")
		r.watch()
		r.edit("templates/p/x", "y")
		r.wantCalls("reload(a=1y b=1y plain=y)")
		r.edit("templates/p/x", "{{")
		r.put("s/a", "2")
		r.pass(time.Second)
		r.wantCalls("reload(a=2y b=1y plain=y)")
		r.wantStatus("ready; plain failing at render; sites failing at render")
		r.edit("templates/p/x", "y")
		r.edit("templates/site", "{{")
		r.put("s/c", "1")
		r.pass(time.Second)
		r.wantCalls("reload(a=2y b=1y c=1y plain=y)")
		r.wantStatus("ready; plain ok; sites failing at render")
	})
}

func TestAnOutageOrAGuardRemovesNothing(t *testing.T) {
	withRig(t, func(r *rig) {
		r.opts.CacheDir = r.dir + "/cache"
		r.addSites(verify, "required_keys = ['/s/*']")
		r.put("s/a", "1", "s/b", "1")
		r.watch()
		r.put("s/a", "2", "s/b", "bad", "s/c", "bad")
		r.pass(time.Second)
		r.put("s/a", "", "s/b", "", "s/c", "")
		r.pass(time.Second)
		r.wantSites("a=2 b=1")
		r.stop()
		os.RemoveAll(r.dir + "/out")
		r.outage(errDown)
		r.once(true)
		r.wantSites("a=2 b=1")
	})
}

func TestTooManyChildren(t *testing.T) {
	withRig(t, func(r *rig) {
		r.addSites()
		var kv []string
		for i := range foreach.MaxChildren + 1 {
			kv = append(kv, fmt.Sprint("s/", i), "1")
		}
		r.put(kv...)
		r.once(false)
		r.wantLog(1, "more than the limit of 100,000 files")
		r.wantFiles("")
	})
}
