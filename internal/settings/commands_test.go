package settings

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

var commandLines = map[string]string{
	"-noop render -strict web -backend env": "env render [web]",
	"render -":                              "etcd render [-]",
	"render env":                            "etcd render [env]",
	"render env status":                     "env render [status]",
	"keys -json":                            "etcd keys []",
	"--noop Consul --diff":                  "consul  []",
	"vault diff -diff":                      "vault diff []",
	"validate redis":                        "redis validate []",
	"etcd -backend etcdv3":                  "etcdv3  []",
	"completion zsh":                        "etcd completion [zsh]",
	"render":                                "confd render needs",
	"render a hunter2":                      "too many arguments",
	"validate -strict hunter2":              "too many arguments",
	"completion":                            "needs bash or zsh",
	"diff -- x":                             "runs no program",
	"env -backend hunter2":                  "different backends",
	"-diff":                                 "-diff needs -noop",
	"render x -values":                      "-values belongs to confd keys;",
	"history env 12 -json":                  "etcd history [env 12]",
	"history web hunter2":                   "an ID is a number",
	"rollback web 0":                        "an ID is a number",
	"rollback":                              "confd rollback needs",
	"rollback web 1 2":                      "too many arguments",
	"pause web db":                          "too many arguments",
	"pause -for 0":                          "-for must be above zero",
	"pause -noop":                           "-noop does not work",
	"resume -for 1h":                        "-for belongs to confd pause;",
	"-watch -retry":                         "-retry belongs to confd resume;",
	"undo web":                              "did you mean confd rollback?",
	"valdate":                               "did you mean confd validate?",
	"-noop oopsies diff":                    `argument 2 ("oopsies") is not a flag`,
	"check -noop":                           "did you mean confd validate?",
	"ectd -onetime":                         "did you mean confd etcd?",
	"oopsies":                               "confd help lists them",
	"-onetime stray -noop":                  `argument 2 ("stray") is not a flag`,
	"-watch false -noop":                    "write -watch=false",
	"–noop":                                 "typographic dash",
	"-password a hunter2":                   "argument 3 is not a flag",
	"-prefix -noop":                         "-prefix needs a value, but a flag follows it",
	"-prefix -- nginx":                      "-prefix needs a value",
	"etcd --check-config":                   "-check-config is a flag of abtreece/confd that this confd does not have; run confd validate",
	"-onetime -- -noop":                     "-noop comes after --",
	"file env":                              "write -backend file,env for layers",
	"help dif":                              "did you mean confd diff?",
	"version now":                           "too many arguments",
}

func TestCommands(t *testing.T) {
	for args, want := range commandLines {
		s, warnings, err := load(t, args, "", "")
		got := fmt.Sprintf("%s %s %v", s.Backend, s.Command, s.Args)
		if errors.Is(err, ErrUsage) {
			got = err.Error()
		}
		if !strings.Contains(got, want) || strings.Contains(got+warnings, "hunter2") {
			t.Errorf("%s: got %q, %q; want %q and no value", args, got, warnings, want)
		}
	}
	if s, _, _ := load(t, "etcd -n a --node b", "", ""); !slices.Equal(s.Nodes, []string{"a", "b"}) {
		t.Errorf("the nodes are %q", s.Nodes)
	}
}

func TestDiffFromTheFileWaitsForNoop(t *testing.T) {
	for args, want := range map[string]bool{"": false, "-noop": true} {
		if s, _, err := load(t, args, "", "diff = true"); s.Diff != want || err != nil {
			t.Errorf("%q: got %t, %v", args, s.Diff, err)
		}
	}
}

func TestValidateGetsEveryFault(t *testing.T) {
	const file = "confdir = 1\ninterval = 'soon'\nprefix = '/p'\nnodes = ['${NO}']\nbackend = 'ENV'"
	s, _, err := load(t, "validate", "", file)
	if got := fmt.Sprint(err); strings.Count(got, "confd.toml:") != 3 || !strings.Contains(got, ":4: in nodes, the variable NO") {
		t.Errorf("got %v", err)
	}
	if s.Confdir != "/etc/confd" || s.Interval != defaults().Interval || s.Prefix != "/p" || s.Backend != "env" {
		t.Errorf("got %+v", s)
	}
	if _, _, err := load(t, "", "", file); strings.Count(fmt.Sprint(err), "confd.toml:") != 1 {
		t.Errorf("without validate: got %v", err)
	}
}

func TestVariablesInTheFile(t *testing.T) {
	s, _, err := load(t, "-confdir x", "N=5 ON=true", `interval = "${N}"
		noop = "${ON}"
		nodes = ["h:${N}", "${NO:-b}"]
		confdir = "${NO}"
		password = "${N}${a b}$${"`)
	if err != nil || s.Interval != 5*time.Second || !s.Noop || !slices.Equal(s.Nodes, []string{"h:5", "b"}) || s.Password != "5${a b}$${" {
		t.Errorf("got %+v, %v", s, err)
	}
	if _, _, err := load(t, "", "", `auth_token = "a${hunter2}"`); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v, want an error without the token", err)
	}
}

func TestABrokenFileStillSaysWhereTheDaemonIs(t *testing.T) {
	const file = "backend = 'etcd\nconfdir = '/c'\nState-Dir = '${D}' # here\n[[source]]\nconfdir = '/other'"
	if s, _, err := load(t, "pause", "D=/s", file); err == nil || s.Confdir != "/c" || s.StateDir != "/s" {
		t.Errorf("got %q, %q and %v", s.Confdir, s.StateDir, err)
	}
	if s, _, _ := load(t, "pause -confdir /flag", "", file); s.Confdir != "/flag" || !slices.Equal(s.Locators, []string{"-confdir", "/flag"}) {
		t.Errorf("got %q and %q", s.Confdir, s.Locators)
	}
}

func TestVerbatimNamesAnotherCache(t *testing.T) {
	s := Store{Backend: "file", Files: []string{"a"}}
	plain := s.Identity()
	if s.FileVerbatim = true; plain != `["file" "" "" "" "" "" "" "" "" "" "a"]` || s.Identity() == plain {
		t.Errorf("got %s and %s", plain, s.Identity())
	}
}

func FuzzCommandLine(f *testing.F) {
	for args := range commandLines {
		f.Add(args, "-noop")
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		// No file is named, so none is read.
		l := &loader{Settings: defaults(), from: map[string]layer{}}
		l.table = table(&l.Settings)
		const password = "\x00ZZ"
		if strings.Contains(before+after, "ZZ") {
			t.Skip("it could be taken for the password")
		}
		err := l.readFlags(slices.Concat(strings.Split(before, " "), []string{"-password", password}, strings.Split(after, " ")))
		if said := fmt.Sprint(err, l.warnings); strings.Contains(said, "ZZ") || err != nil && !errors.Is(err, ErrUsage) {
			t.Errorf("it said %q", said)
		}
		if err != nil || l.Help || l.Version {
			return
		}
		least, most := map[string]int{"render": 1, "completion": 1, "rollback": 1},
			map[string]int{"render": 1, "completion": 1, "keys": 1, "pause": 1, "resume": 1, "history": 2, "rollback": 2}
		if n := len(l.Args); n < least[l.Command] || n > most[l.Command] || l.Command != "" && l.Program != nil {
			t.Errorf("accepted %s with %q and %q", l.Command, l.Args, l.Program)
		}
	})
}
