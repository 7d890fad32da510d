package settings

import (
	"slices"
	"strings"
)

// Command is a subcommand.
type Command struct {
	Name, Help string
	// arg names its word in the help, and need says how to give one that is missing.
	arg, need string
}

// Commands returns the subcommands, in the order of the help.
func Commands() []Command {
	return []Command{
		{Name: "validate", Help: "check the settings, resources and templates, without a store"},
		{Name: "diff", Help: "show what would change, and which commands would run"},
		{Name: "render", Help: "print one resource or template", arg: "NAME|FILE|-", need: "a resource's name, a template file, or - for standard input"},
		{Name: "keys", Help: "list the keys that templates see", arg: "[PREFIX]"},
		{Name: "backends", Help: "list the built-in stores and the plugins"},
		{Name: "status", Help: "show how the confd at -metrics-addr stands; -wait blocks until it is ready"},
		{Name: "completion", Help: "print a completion script for the shell", arg: "bash|zsh", need: "bash or zsh"},
	}
}

func commandNames() (names []string) {
	for _, c := range Commands() {
		names = append(names, c.Name)
	}
	return names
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
	if l.Command != "keys" && (l.Values || l.JSON) {
		return usagef("-values and -json belong to confd keys; remove them, or write confd keys -values -json")
	}
	if l.Command == "" {
		return nil
	}
	c := Commands()[slices.Index(commandNames(), l.Command)]
	most := min(len(c.arg), 1)
	// In "confd render env", env is the resource. Only a word too many can be the backend.
	if len(l.Args) > most && l.backendWord == "" && namesBackend(l.Args[0]) {
		l.backendWord, l.Args = l.Args[0], append([]string(nil), l.Args[1:]...)
	}
	switch {
	case l.Program != nil:
		return usagef("confd %s runs no program; remove -- and what follows it", c.Name)
	case len(l.Args) > most:
		return usagef("confd %s is given a word too many; write confd %s [flags], with = before the value of a switch", c.Name, strings.TrimSpace(c.Name+" "+c.arg))
	case c.need != "" && (len(l.Args) == 0 || l.Args[0] == ""),
		c.Name == "completion" && l.Args[0] != "bash" && l.Args[0] != "zsh":
		return usagef("confd %s needs %s; write confd %[1]s %[3]s", c.Name, c.need, c.arg)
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
			return usagef("the word %s and -backend name different backends; remove one of the two", l.backendWord)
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
