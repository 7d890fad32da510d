package resource

import (
	"testing"
	"time"
)

func TestADependentInTheSameGroup(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload, "depends_on = ['z']", "check_cmd = 'check {{.src}}'")
		r.add("z", reload, verify)
		r.once(true)
		r.wantCalls("check(z=1) verify(a=1 z=1) reload(a=1 z=1)")
		r.watch()
		r.put("a", "2", "z", "2")
		r.wantCalls("check(a=1 z=2) verify(a=2 z=2) reload(a=2 z=2)")

		r.pass(time.Minute)
		r.put("a", "3", "z", "bad")
		r.pass(time.Hour)
		r.wantCalls("", "reload")
		r.wantFiles("a=2 z=2")
		r.put("z", "3")
		r.wantCalls("reload(a=3 z=3)", "reload")
	})
}

func TestADependentInAnotherGroup(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload, "depends_on = 'y'")
		r.add("b", reload)
		r.add("y", "reload_cmd = 'first'", "check_cmd = 'check'")
		r.add("z", "reload_cmd = 'first'")
		r.once(true)
		r.wantCalls("first(b=1 y=1 z=1) reload(a=1 b=1 y=1 z=1)", "first", "reload")

		r.watch()
		r.on("first", takes(time.Second))
		r.put("a", "2", "b", "2", "y", "2")
		r.pass(time.Minute)
		r.wantCalls("first(a=1 b=1 y=2 z=1) reload(a=2 b=2 y=2 z=1)", "first", "reload")

		r.on("check", fail)
		r.put("a", "3", "b", "3", "y", "3")
		r.pass(time.Hour)
		r.wantCalls("reload(a=2 b=3 y=2 z=1)", "first", "reload")
		r.wantLog(1, "it depends on y, which has failed")
		r.on("check", nil)
		r.pass(time.Minute)
		r.wantCalls("first(a=2 b=3 y=3 z=1) reload(a=3 b=3 y=3 z=1)", "first", "reload")
	})
}

func TestGroupsThatDependOnEachOther(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload, "depends_on = ['b']")
		r.add("b", "reload_cmd = 'other'", "depends_on = ['c']")
		r.add("c", reload)
		r.once(true)
		r.wantCalls("reload(c=1) other(b=1 c=1) reload(a=1 b=1 c=1)")
		r.watch()
		r.put("a", "2", "b", "2", "c", "2")
		r.pass(time.Minute)
		r.wantCalls("reload(a=1 b=1 c=2) other(a=1 b=2 c=2) reload(a=2 b=2 c=2)")
	})
}

func TestABundleAppliesTogetherOrNotAtAll(t *testing.T) {
	for _, spelling := range [][2]string{{"bundle = 'tls'", "bundle = 'tls'"}, {"bundle = ['key']", ""}} {
		withRig(t, func(r *rig) {
			r.add("cert", spelling[0])
			r.add("key", spelling[1], reload, verify, "check_cmd = 'check'")
			r.add("site", reload)
			r.watch()
			for _, bad := range []string{"", "bad"} { // fails to render; fails to verify
				r.put("cert", "2", "key", bad, "site", "2")
				r.pass(time.Minute)
				r.wantFiles("cert=1 key=1 site=2")
			}
			r.on("check", fail)
			r.put("key", "2")
			r.wantFiles("cert=1 key=1 site=2")
			r.take()
			r.on("check", nil)
			r.pass(time.Minute)
			r.wantCalls("reload(cert=2 key=2 site=2)", "reload")
		})
	}
}

func TestFaultsInAPlanStopOnlyThoseInvolved(t *testing.T) {
	for want, resources := range map[string]map[string][]string{
		"a.toml:6, b.toml:6: depends_on forms a cycle (a -> b -> a)": {
			"a": {"depends_on = ['b']"}, "b": {"depends_on = ['a']"}, "c": {"depends_on = ['a']"},
		},
		"a.toml:6: depends_on forms a cycle (a -> a)":                    {"a": {"depends_on = ['a']"}},
		`depends_on: there is no resource "goood"; did you mean "good"?`: {"a": {"depends_on = ['goood']"}},
		`a.toml:6: bundle: there is no resource "absent"`:                {"a": {"bundle = ['absent', 'b']"}, "b": nil},
		`a.toml:6: no other resource has bundle = "tls"`:                 {"a": {"bundle = 'tls'"}},
		"a.toml, b.toml, c.toml: a bundle applies":                       {"a": {"bundle = 'tls'"}, "b": {"bundle = tls"}, "c": {"bundle = 'tls'"}},
		"cert.toml, key.toml: a bundle applies":                          {"cert": {"mode = '0", "bundle = [", "'key',", "]"}, "key": nil},
		"a.toml: its verify_cmd protects a whole reload group":           {"a": {"reload_cmd = 'x'", "verify_cmd = 'v"}, "b": {"reload_cmd = 'x'"}},
		`patterns leave out the prefix, so perhaps write "/x"`:           {"a": {"required_keys = ['/a/x']"}},
		"a.toml, b.toml: a bundle applies together or not at all":        {"a": {"bundle = 'tls'"}, "b": {"mode = 9", "bundle = 'tls'"}},
		"a.toml, b.toml: one bundle is in several reload groups":         {"a": {"bundle = ['b']", reload}, "b": {"reload_cmd = 'x'"}},
		"a.toml:7, b.toml:7: debounce differs within one reload group":   {"a": {reload, "debounce = 1"}, "b": {reload, "debounce = 2"}},
		"a.toml:7, b.toml:7: verify_cmd differs within one reload group": {
			"a": {"reload_cmd = 'x'", verify}, "b": {"reload_cmd = 'x'", "verify_cmd = 'y'"}, "c": {"reload_cmd = 'x'"},
		},
		"a.toml:6: verify_cmd runs on the installed files": {"a": {"verify_cmd = 'cat {{ .src }}'"}},
		"a.toml:6: on_reload_failure must be":              {"a": {"on_reload_failure = 'undo'"}},
		`a.toml:6: "[" is not a valid pattern`:             {"a": {"required_keys = ['[']"}},
	} {
		withRig(t, func(r *rig) {
			r.add("good", reload)
			for name, lines := range resources {
				r.add(name, lines...)
			}
			r.once(false)
			r.wantLog(1, want)
			r.wantFiles("good=1")
		})
	}
}
