package resource

import (
	"path/filepath"
	"testing"
	"time"
)

func TestValueOfGetenvFileIsFollowedMaskedAndKeptOffTheDisk(t *testing.T) {
	file := filepath.Join(t.TempDir(), "password")
	t.Setenv("PASSWORD_FILE", file)
	withRig(t, func(r *rig) {
		save := func(text string) {
			name, _ := filepath.Rel(r.dir, file)
			r.write(name, text)
		}
		save("hunter2\n")
		r.write("templates/t", `{{getenvFile "PASSWORD"}}`)
		r.add("a", reload)
		r.restart()
		save("swordfish\n")
		r.pass(11 * time.Minute)
		r.wantCalls("reload(a=swordfish)")
		if got := string(r.runner.input.Secrets.Mask([]byte("hunter2 swordfish"))); got != "*** ***" {
			t.Errorf("a command's output is logged as %q", got)
		}
		if r.keepState(); r.stateHas("hunter2") || r.stateHas("swordfish") {
			t.Error("the value is in the state directory")
		}
	})
}
