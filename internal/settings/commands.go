package settings

import (
	"cmp"
	"slices"
	"strings"

	"github.com/confd/confd/internal/suggest"
)

// Command is a subcommand.
type Command struct {
	Name, Help string
	// arg names its word in the help, and need says how to give one that is missing.
	arg, need string
	// about is the body of its own help, and flags are those that matter most to it.
	about string
	flags []string
}

// Commands returns the subcommands, in the order of the help.
func Commands() []Command {
	store := []string{"confdir", "config-file", "backend", "node", "file", "prefix"}
	daemon := []string{"confdir", "state-dir", "config-file", "json"}
	return []Command{
		{
			Name: "init", Help: "create a small working confdir", arg: "[DIR]",
			about: "Writes one resource, its template, values and a test into DIR, or the working directory.\nIt overwrites nothing: if one of those files exists, it writes none.",
		},
		{
			Name: "validate", Help: "check the settings, resources and templates, without a store", flags: []string{"confdir", "config-file", "strict"},
			about: "Prints each problem as FILE:LINE: cause; fix. It reads no store, writes nothing and runs\nno command. Exits 1 if there is an error.",
		},
		{
			Name: "test", Help: "render with test values and compare with the expected files", arg: "[NAME...]", flags: []string{"confdir", "check", "update", "prefix", "strict"},
			about: "Renders the confdir with each tests/NAME/values.yaml, and compares the files with those under\ntests/NAME/expected/. It needs no store, no root and no network. Exits 1 if a test fails.",
		},
		{
			Name: "diff", Help: "show what would change, and which commands would run", flags: append(slices.Clone(store), "wait", "set", "unset", "check"),
			about: "Renders every resource and prints a unified diff against its destination file. It changes nothing.\nExits 0 if all is in sync, 1 if something differs and 2 on a failure.",
		},
		{
			Name: "render", Help: "print one resource or template, or write all files to a directory", arg: "[NAME|FILE|-]", flags: append(slices.Clone(store), "out", "set", "unset", "check"),
			about: "Prints the file that a resource would write; NAME:CHILD picks one file of for_each.\nA template file, or - for standard input, sees every key.\nWith -out and no name, it writes the files of all resources. It changes no destination file.",
		},
		{
			Name: "keys", Help: "list the keys that templates see", arg: "[PREFIX...]", flags: append(slices.Clone(store), "values", "json", "export"),
			about: "With several sources, it also shows which source each key comes from. Values are shown only with -values.\n-export prints a values file for a test, in which secrets are replaced unless -values is given.",
		},
		{
			Name: "backends", Help: "list the built-in stores and the plugins", flags: []string{"plugin-dir"},
			about: "Shows where each backend comes from, and whether it is watched or polled.",
		},
		{
			Name: "status", Help: "show the state of stores and resources; -wait blocks until it is ready", flags: append(slices.Clone(daemon), "metrics-addr", "wait"),
			about: "Prints the state of each store and resource. Without -wait, it exits 1 unless all are in sync.\nIt connects to -metrics-addr if that is set, and otherwise to the socket in the state directory.",
		},
		{
			Name: "history", Help: "list the changes, newest first, or show one as a diff", arg: "[RESOURCE [ID]]", flags: daemon,
			about: "Shows the time, the cause, the files and the outcome of each change. With an ID it prints\nthe diff, which shows values. It also works while confd is stopped.",
		},
		{
			Name: "rollback", Help: "restore the files of an earlier change, and pause the resource", arg: "RESOURCE [ID]", flags: daemon,
			need:  "a resource's name, as confd history lists them",
			about: "Restores the files that change ID wrote, or the previous files if you give no ID. The usual check\nand reload run. The files stay until confd resume. It needs a running confd.",
		},
		{
			Name: "pause", Help: "stop updating the files of one resource, or of all", arg: "[RESOURCE]", flags: append(slices.Clone(daemon), "for", "reason"),
			about: "confd neither updates nor repairs a paused file, so you can edit it by hand. The pause\nlasts through restarts. It also works while confd is stopped.",
		},
		{
			Name: "resume", Help: "end the pause of a resource, or of all", arg: "[RESOURCE]", flags: append(slices.Clone(daemon), "retry"),
			about: "confd then applies the store's current keys and overwrites manual edits. Preview with confd diff.\nIt also works while confd is stopped.",
		},
		{
			Name: "rollout", Help: "show or control the rollout of a change across hosts", arg: "ACTION [NAME]", flags: append(slices.Clone(store), "wait", "json"),
			need: "one of the actions " + strings.Join(RolloutActions(), ", "), about: rolloutAbout,
		},
		{
			Name: "schema", Help: "print a JSON Schema for an editor", arg: "resource|config", need: "resource or config",
			about: "The resource schema is for the files in conf.d. The config schema is for confd.toml.",
		},
		{
			Name: "completion", Help: "print a completion script for the shell", arg: "bash|zsh", need: "bash or zsh",
			about: `Load it from the shell's start-up file, as in: eval "$(confd completion bash)"`,
		},
		{Name: "help", Help: "print this help, or the help for one command", arg: "[COMMAND]", about: "With no command, it lists the commands and every flag."},
		{Name: "version", Help: "print the version", about: "It also names the commit and the version of Go that confd was built from."},
	}
}

func commandNames() (names []string) {
	for _, c := range Commands() {
		names = append(names, c.Name)
	}
	return names
}

// nearestWord returns the command or backend that word was meant to be, or "".
func nearestWord(word string) string {
	if meant := habits[strings.ToLower(word)]; meant != "" {
		return meant
	}
	return suggest.Nearest(word, append(commandNames(), Backends()...))
}

// habits are the words that other programs use for confd's commands and modes.
var habits = map[string]string{
	"check": "validate", "lint": "validate", "verify": "validate", "plan": "diff", "noop": "-noop", "list": "keys", "ls": "keys", "get": "keys",
	"log": "history", "undo": "rollback", "revert": "rollback", "freeze": "pause", "hold": "pause", "unpause": "resume",
	"watch": "-watch", "run": "-watch", "start": "-watch", "serve": "-watch", "onetime": "-onetime", "once": "-onetime", "apply": "-onetime",
}

// namesBackend also knows abtreece/confd's acm, so that it is refused and not ignored.
func namesBackend(word string) bool {
	return word == "acm" || KindOf(strings.ToLower(word)).BuiltIn()
}

// takeWord places a word that is not a flag, and reports whether it has a place.
func (l *loader) takeWord(word string) bool {
	switch {
	case l.Command != "":
		l.Args = append(l.Args, word)
	case slices.Contains(commandNames(), word):
		l.Command = word
	case l.backendWord == "" && namesBackend(word):
		l.backendWord = word
	default:
		return false
	}
	return true
}

// settleCommand checks the command's words. No message repeats one, since it may be part of a password.
func (l *loader) settleCommand() error {
	if err := l.refuseOthersFlags(); err != nil || l.Command == "" {
		return err
	}
	c := Commands()[slices.Index(commandNames(), l.Command)]
	most := len(strings.Fields(c.arg))
	// Several prefixes need their slashes, so that "keys /app -values false" stays an error and prints no values.
	slashless := func(arg string) bool { return !strings.HasPrefix(arg, "/") }
	if strings.Contains(c.arg, "...") && (c.Name != "keys" || !slices.ContainsFunc(l.Args, slashless)) {
		most = len(l.Args)
	}
	// In "confd render env", env is the resource. Only a word too many can be the backend.
	if len(l.Args) > most && l.backendWord == "" && namesBackend(l.Args[0]) {
		l.backendWord, l.Args = l.Args[0], append([]string(nil), l.Args[1:]...)
	}
	switch {
	case l.Program != nil:
		return usagef("confd %s runs no program; remove -- and what follows it", c.Name)
	case len(l.Args) > most:
		return usagef("confd %s has too many arguments; write confd %s [flags], with = before the value of a boolean flag", c.Name, strings.TrimSpace(c.Name+" "+c.arg))
	case c.need != "" && (len(l.Args) == 0 || l.Args[0] == ""),
		c.Name == "completion" && l.Args[0] != "bash" && l.Args[0] != "zsh",
		c.Name == "schema" && l.Args[0] != "resource" && l.Args[0] != "config",
		c.Name == "rollout" && !slices.Contains(RolloutActions(), l.Args[0]):
		return usagef("confd %s needs %s; write confd %[1]s %[3]s", c.Name, c.need, c.arg)
	case l.Export && l.JSON:
		return usagef("-export prints YAML, since JSON cannot hold every key; remove -json or -export")
	case c.Name == "init":
		return l.settleInit()
	case c.Name == "render":
		return cmp.Or(l.settleRender(), l.settleOverlay())
	case c.Name == "diff":
		return l.settleOverlay()
	case c.Name == "version":
		l.Version = true
	case c.Name == "help":
		return l.settleHelp()
	case c.Name == "rollout":
		return l.settleRollout()
	case l.Controls():
		return l.settleControl()
	}
	return nil
}

// refuseOthersFlags refuses a flag that only other commands have.
func (l *loader) refuseOthersFlags() error {
	for _, flag := range []string{"values", "json", "for", "reason", "retry", "check", "set", "unset", "out", "update", "export"} {
		var owners []string
		for _, c := range Commands() {
			if slices.Contains(c.flags, flag) {
				owners = append(owners, c.Name)
			}
		}
		if on, isSwitch := l.switchOn(flag); l.from[flag] == fromFlag && (on || !isSwitch) && !slices.Contains(owners, l.Command) {
			return usagef("-%s belongs to confd %s; remove it", flag, strings.Join(owners, ", "))
		}
	}
	return nil
}

func (l *loader) switchOn(flag string) (on, isSwitch bool) {
	s, _ := l.byFlag(flag)
	value, isSwitch := s.field.(*bool)
	return isSwitch && *value, isSwitch
}

// settleHelp reads "confd help diff" as "confd diff -help".
func (l *loader) settleHelp() error {
	l.Help, l.Command = true, ""
	switch {
	case len(l.Args) == 0 || namesBackend(l.Args[0]):
	case slices.Contains(commandNames(), l.Args[0]):
		l.Command = l.Args[0]
	case nearestWord(l.Args[0]) != "":
		return usagef("there is no such command; did you mean confd %s?", nearestWord(l.Args[0]))
	default:
		return usagef("there is no such command; confd help lists them")
	}
	return nil
}

// settleBackendWord reads "confd etcd" as "confd -backend etcd".
func (l *loader) settleBackendWord() error {
	if l.backendWord == "" {
		return nil
	}
	store := func(name string) string { return KindOf(strings.ToLower(name)).canonical() }
	if l.from["backend"] == fromFlag && l.Backend != "" {
		if store(l.Backend) != store(l.backendWord) {
			return usagef("the argument %s and -backend name different backends; remove one of the two", l.backendWord)
		}
		return nil
	}
	l.Backend, l.from["backend"] = l.backendWord, fromFlag
	return nil
}

// settleDiff lets a variable or the file ask for a diff whenever -noop is on.
func (l *loader) settleDiff() error {
	if !l.Diff || l.Noop || l.Command == "diff" {
		return nil
	}
	l.Diff = false
	if l.from["diff"] == fromFlag {
		return usagef("-diff needs -noop; add it, or run confd diff")
	}
	return nil
}
