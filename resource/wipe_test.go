package resource

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/memkv"
)

// wipe empties the store, and takes its revision back.
func (r *rig) wipe() {
	r.mu.Lock()
	r.store, r.history = memkv.Snapshot{}, backends.History{Revision: 1}
	sink := r.sink
	r.mu.Unlock()
	if sink != nil {
		sink.Replace(backends.State{History: r.history})
		r.setSink(sink) // orders that call before the end of the watch, as a backend would
	}
}

// addWithDefault makes a resource that renders "none" without its key.
func (r *rig) addWithDefault(name string, lines ...string) {
	r.write("templates/t", `{{getv "/" "none"}}`)
	r.add(name, lines...)
	r.put("other", "1")
}

func TestAWipedStoreEmptiesNoFile(t *testing.T) {
	for _, watch := range []bool{true, false} {
		withRig(t, func(r *rig) {
			r.addWithDefault("a", reload)
			r.addWithDefault("b", reload)
			r.addWithDefault("c", "allow_empty = true")
			r.run(watch, 5*time.Second)
			r.take()
			r.wipe()
			r.pass(time.Minute)
			r.wantFiles("a=1 b=1 c=none")
			r.wantCalls("")
			r.wantStatus("ready; a failing at read; b failing at read; c ok")
			if advice := r.runner.Status().Resources[0].Error; !strings.Contains(advice, "restore the keys, or set allow_empty = true") {
				t.Errorf("the status says %q", advice)
			}

			for range 20 { // the revision catches up
				r.put("a", "2")
			}
			r.pass(time.Minute)
			r.wantFiles("a=2 b=1 c=none")
			r.put("a", "")
			r.pass(time.Minute)
			r.wantFiles("a=none b=1 c=none")

			edit := func(lines string) {
				r.write("conf.d/b.toml", "[template]\nsrc = 't'\ndest = '"+r.dir+"/out/b'\nprefix = '/b'\n"+lines)
				r.runner.Refresh()
				r.pass(time.Minute)
			}
			edit("keys = ['/', '/more']")
			r.wantFiles("a=none b=1 c=none")
			edit("keys = ['/']\nallow_empty = true")
			r.wantFiles("a=none b=none c=none")
			r.wantStatus("ready; a ok; b ok; c ok")
		})
	}
}

func TestAWipedStoreRemovesNoChildAndUncoversNoLayer(t *testing.T) {
	withRig(t, func(r *rig) {
		r.over(fixed{"/a": "low"})
		r.addWithDefault("a")
		r.write("templates/each", "{{getv .Key}}")
		r.write("conf.d/each.toml", "[template]\nsrc = 'each'\nfor_each = '/sites'\ndest = '"+r.dir+"/out/site-{{.Name}}'")
		r.put("sites/x", "1")
		r.watch()
		r.wipe()
		r.pass(time.Minute)
		if got := r.files(); got != "a=1 site-x=1" {
			t.Errorf("the files are %s", got)
		}
	})
}

func TestTheCacheShowsAWipeAcrossRestarts(t *testing.T) {
	withRig(t, func(r *rig) {
		r.opts.CacheDir = filepath.Join(r.dir, "cache")
		r.addWithDefault("a")
		r.addWithDefault("b")
		r.once(true)
		r.put("b", "")
		r.once(true)
		r.wantFiles("a=1 b=none")
		r.wipe()
		r.once(false)
		for range 20 {
			r.put("other", "1")
		}
		r.once(false)
		r.wantFiles("a=1 b=none")
		r.wantLog(2, "its files are held")
		r.put("a", "2")
		r.once(true)
		r.wantFiles("a=2 b=none")
	})
}

// crash leaves the cache as it is now, whatever later does.
func (r *rig) crash(later func()) {
	saved := r.t.TempDir()
	r.must(os.CopyFS(saved, os.DirFS(r.opts.CacheDir)))
	later()
	r.must(os.RemoveAll(r.opts.CacheDir))
	r.must(os.Rename(saved, r.opts.CacheDir))
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func TestTheCacheNeverTakesAFileBack(t *testing.T) {
	withRig(t, func(r *rig) {
		r.opts.CacheDir = filepath.Join(r.dir, "cache")
		dest := filepath.Join(r.dir, "out/a")
		r.add("a", reload)
		r.once(true)
		r.crash(func() {
			r.put("a", "2")
			r.once(true)
		})
		r.take()
		r.outage(errDown)
		for range 2 {
			r.once(true)
			r.wantFiles("a=2")
			r.wantCalls("")
		}

		r.write("out/a", "stock")
		r.once(false)
		r.wantFiles("a=stock")
		r.wantLog(1, "is newer than the cache but may not have been written by confd")
		r.must(os.Chtimes(dest, time.Time{}, time.Now().Add(-time.Hour)))
		r.once(true)
		r.wantFiles("a=1")

		r.must(os.Remove(dest))
		r.once(true)
		r.wantFiles("a=1")
		for _, edit := range []string{"x", "y"} {
			r.write("templates/t", edit+`{{getv "/"}}`)
			r.once(true)
			r.wantFiles("a=" + edit + "1")
		}
	})
}

func TestTheCacheBringsNoRemovedChildBack(t *testing.T) {
	withRig(t, func(r *rig) {
		r.opts.CacheDir = filepath.Join(r.dir, "cache")
		r.write("templates/each", "{{getv .Key}}")
		r.write("conf.d/each.toml", "[template]\nsrc = 'each'\nfor_each = '/sites'\ndest = '"+r.dir+"/out/{{.Name}}'\n"+reload)
		r.put("sites/x", "1", "sites/y", "1")
		r.once(true)
		atCrash := t.TempDir()
		r.on("reload", func(call) error { return os.CopyFS(atCrash, os.DirFS(r.opts.CacheDir)) })
		r.put("sites/x", "", "sites/y", "2", "sites/z", "1")
		r.once(true)
		r.on("reload", nil)
		r.opts.CacheDir = atCrash
		r.outage(errDown)
		r.once(true)
		if got := r.files(); got != "y=2 z=1" {
			t.Errorf("the files are %s", got)
		}
	})
}

func TestTheCacheMakesNoHalfOfABundle(t *testing.T) {
	withRig(t, func(r *rig) {
		r.opts.CacheDir = filepath.Join(r.dir, "cache")
		r.add("a", "bundle = 'tls'")
		r.add("b", "bundle = 'tls'")
		r.once(true)
		r.crash(func() {
			r.put("a", "2", "b", "2")
			r.once(true)
		})
		r.must(os.Remove(filepath.Join(r.dir, "out/b")))
		r.outage(errDown)
		r.once(false)
		r.wantFiles("a=2")
	})
}

func TestTheCacheDoesNotStandInForARefusal(t *testing.T) {
	withRig(t, func(r *rig) {
		r.opts.CacheDir = filepath.Join(r.dir, "cache")
		r.add("a")
		r.once(true)
		r.outage(backends.Mark(backends.ErrRefused, errDown))
		r.once(false)
		r.outage(nil)
		r.denied = map[string]error{"/a": errDown}
		r.once(false)
		r.wantLog(0, "Using stale keys")
	})
}

func TestNoopReportsWhatDiffers(t *testing.T) {
	withRig(t, func(r *rig) {
		r.opts.Noop = true
		r.add("a")
		r.write("out/a", "1")
		r.watch()
		r.wantStatus("ready; a ok")
		r.put("a", "2")
		r.pass(time.Second)
		r.wantStatus("ready; a differs")
		if r.runner.Status().Healthy() {
			t.Error("it is healthy")
		}
		r.put("a", "1")
		r.pass(time.Second)
		r.wantStatus("ready; a ok")
	})
}

func TestAnEmptyFolderDoesNotEndAHold(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload)
		r.write("templates/t", `{{getv "/k" "none"}}`)
		r.put("a", "", "a/k", "1")
		r.watch()
		r.wipe()
		r.pass(0)
		backends.ApplyAt(r.sink, 2, []memkv.Change{{Key: "/a"}})
		r.pass(time.Minute)
		r.wantFiles("a=1")
		r.wantLog(1, "has been wiped")
		r.put("a/k", "2")
		r.pass(time.Minute)
		r.wantCalls("reload(a=2)")
	})
}

func TestAPreviewKnowsOfAHoldButUsesNoStaleKeys(t *testing.T) {
	for _, trouble := range []func(*rig){(*rig).wipe, func(r *rig) { r.outage(errDown) }} {
		withRig(t, func(r *rig) {
			r.opts.CacheDir = r.t.TempDir()
			r.addWithDefault("a")
			r.once(true)
			trouble(r)
			r.opts.Noop, r.opts.Preview = true, func(p Preview) { t.Errorf("it shows %+v", p) }
			r.once(false)
		})
	}
}
