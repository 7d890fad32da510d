package resource

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestOnlyConfdsOwnFilesAreTouched(t *testing.T) {
	withRig(t, func(r *rig) {
		r.addSites(allowEmpty)
		r.add("plain")
		r.write("out/mine", "own")
		r.put("s/mine", "1", "s/plain", "2", "s/edited", "1")
		r.once(false)
		r.wantLog(1, `"mine" is refused, since a file that confd did not create`)
		r.wantLog(1, `is also the destination of plain.toml`)
		r.write("out/edited", "by hand")
		r.put("s/mine", "", "s/plain", "", "s/edited", "")
		r.once(true)
		r.wantFiles("edited=by hand mine=own plain=1")
		r.wantLog(1, "the file has changed since confd wrote it")
	})
}

func TestOfTwoNamesForOneFileTheFirstKeepsIt(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write("templates/site", `{{.Name}}`)
		r.write("conf.d/sites.toml", "[template]\nsrc = 'site'\nfor_each = 's'\ndest = '"+r.dir+"/out/{{toLower .Name}}'")
		r.put("s/a", "1")
		r.once(true)
		r.put("s/A", "1")
		r.watch()
		r.wantSites("a=a")
		r.wantLog(1, `is also the destination of the child "a"`)
		r.put("s/a", "")
		r.pass(time.Second)
		r.wantSites("a=A")
		r.wantStatus("ready; sites ok")
	})
}

func TestARenamedResourceTakesItsFilesAlong(t *testing.T) {
	withRig(t, func(r *rig) {
		r.addSites()
		r.put("s/a", "1")
		r.once(true)
		if err := os.Rename(r.dir+"/conf.d/sites.toml", r.dir+"/conf.d/new.toml"); err != nil {
			t.Fatal(err)
		}
		r.put("s/a", "2")
		r.once(true)
		r.wantSites("a=2")
	})
}

func TestFoldersAreMadeAndRemoved(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write("templates/site", "x")
		r.write("conf.d/sites.toml", "[template]\nsrc = 'site'\nallow_empty = true\nfor_each = '/s'\ndest = '"+r.dir+"/out/{{.Name}}/etc/conf'")
		_ = os.MkdirAll(filepath.Join(r.dir, "out/old"), 0o755)
		r.put("s/a", "1", "s/old", "1", "s/$(x)", "1")
		r.once(false)
		r.wantLog(1, "its name is used as a directory name")
		r.put("s/a", "", "s/old", "", "s/$(x)", "")
		r.once(true)
		r.wantFiles("old=")
	})
}

func TestAnOldFileGoesOnlyWithTheComingOfTheNew(t *testing.T) {
	for _, watch := range []bool{false, true} {
		withRig(t, func(r *rig) {
			r.addSites(reload, verify)
			r.put("s/a", "1", "s/bb", "1", "s/cc", "1")
			r.once(true)
			r.put("s/cc", "bad")
			r.change("conf.d/sites.toml", "{{.Name}}", "new-{{slice .Name 0 2}}")
			r.take()
			if watch {
				r.run(true, time.Hour)
				r.pass(time.Minute)
			} else {
				r.once(false)
			}
			r.wantCalls("reload(a=1 cc=1 new-bb=1)", "reload")
			r.put("s/cc", "2", "s/a", "")
			if r.pass(time.Minute); !watch {
				r.once(true)
			}
			r.wantSites("new-bb=1 new-cc=2")
		})
	}
}

func TestTheRecordKnowsWhatIsOnDiskAfterACrash(t *testing.T) {
	withRig(t, func(r *rig) {
		r.addSites(reload, verify, allowEmpty)
		r.put("s/a", "1")
		r.once(true)
		record := filepath.Join(r.dir, "out", r.names(true)[0])
		var atCrash []byte
		r.on("reload", func(call) (err error) {
			atCrash, err = os.ReadFile(record)
			return err
		})
		r.put("s/a", "2")
		r.once(true)
		_ = os.WriteFile(record, atCrash, 0o600)
		r.on("reload", nil)
		r.put("s/a", "bad")
		r.once(false)
		r.put("s/a", "")
		r.once(true)
		r.wantFiles("")
	})
}

func TestAChildThatNeverHadAFileOwnsNothing(t *testing.T) {
	withRig(t, func(r *rig) {
		r.addSites(verify)
		r.put("s/a", "bad", "s/.b", "1")
		r.once(false)
		r.wantStatus("started; sites failing at write")
		r.write("out/a", "own")
		r.put("s/a", "1")
		r.once(false)
		r.wantFiles("a=own")
	})
}

func TestARestartDoesNotHandAFileToAnotherResource(t *testing.T) {
	withRig(t, func(r *rig) {
		r.addSites()
		r.write("conf.d/earlier.toml", "[template]\nsrc = 'site'\nfor_each = '/e'\ndest = '"+r.dir+"/out/{{.Name}}'")
		r.put("s/a", "first")
		r.once(true)
		r.put("e/a", "second")
		r.once(false)
		r.wantSites("a=first")
	})
}
