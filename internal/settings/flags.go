package settings

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/confd/confd/internal/suggest"
)

// given is a flag as it was found on the command line.
type given struct {
	setting
	text string
}

func (l *loader) readFlags(args []string) error {
	flags, stray, err := l.split(args)
	if err != nil {
		return err
	}
	for _, f := range flags {
		// -help and -version work whatever the other flags hold.
		if (f.flag == "help" || f.flag == "version") && f.set(f.text) == nil && (l.Help || l.Version) {
			return nil
		}
	}
	for _, f := range flags {
		if f.flag == "node" && f.text == "" {
			continue // an unset shell variable
		}
		if err := f.set(f.text); err != nil {
			return usagef("-%s %v", f.flag, err)
		}
		l.from[f.flag] = fromFlag
	}
	if stray < len(args) {
		return l.strayWord(args, stray)
	}
	if err := l.settleCommand(); err != nil || l.Help || l.Version {
		return err
	}
	return l.settleBackendWord()
}

// split returns the flags, and the index of the first word that follows them.
// The syntax is that of package flag, whose errors would show values.
func (l *loader) split(args []string) (flags []given, stray int, err error) {
	for i := 0; i < len(args); i++ {
		if args[i] == "--" {
			if i+1 < len(args) {
				if s, ok := l.byArg(args[i+1]); ok {
					return nil, 0, usagef("-%s comes after --, where confd expects a program to run; move it before --", s.flag)
				}
				l.Program = args[i+1:]
			}
			return flags, len(args), nil
		}
		if len(args[i]) < 2 || args[i][0] != '-' {
			if !l.takeWord(args[i]) {
				return flags, i, nil
			}
			continue
		}
		name, text, hasText := cutFlag(args[i])
		s, ok := l.byFlag(name)
		switch {
		case !ok:
			return nil, 0, l.unknownFlag(args, i)
		case s.flag == "help":
			return []given{{s, "true"}}, len(args), nil
		case hasText:
		case s.boolean():
			text = "true"
		case i+1 == len(args):
			return nil, 0, usagef("-%s needs a value; write -%[1]s %s", s.flag, s.arg)
		case l.isFlag(args[i+1]): // as after an unset shell variable
			return nil, 0, usagef("-%s needs a value, but a flag follows it; write -%[1]s=%s", s.flag, s.arg)
		default:
			i++
			text = args[i]
		}
		flags = append(flags, given{s, text})
	}
	return flags, len(args), nil
}

func cutFlag(arg string) (name, text string, hasText bool) {
	return strings.Cut(strings.TrimPrefix(strings.TrimPrefix(arg, "-"), "-"), "=")
}

func (l *loader) byFlag(name string) (setting, bool) {
	switch name {
	case "h":
		name = "help"
	case "n": // as in abtreece/confd
		name = "node"
	}
	for _, s := range l.table {
		if s.flag == name {
			return s, true
		}
	}
	return setting{}, false
}

// byArg returns the setting that a word of the command line names as a flag.
func (l *loader) byArg(arg string) (setting, bool) {
	name, _, _ := cutFlag(arg)
	s, ok := l.byFlag(name)
	return s, ok && strings.HasPrefix(arg, "-")
}

func (l *loader) isFlag(arg string) bool {
	_, ok := l.byArg(arg)
	return ok || arg == "--"
}

func (l *loader) unknownFlag(args []string, i int) error {
	name, _, _ := cutFlag(args[i])
	if advice := forkAdvice(name); advice != "" {
		return usagef("-%s is a flag of abtreece/confd that this confd does not have; %s", name, advice)
	}
	var known []string
	for _, s := range l.table {
		known = append(known, s.flag)
		if rest, ok := strings.CutPrefix(name, s.flag); ok && !s.boolean() && (strings.HasPrefix(rest, " ") || s.private && len(rest) > 1) {
			return usagef("argument %d joins -%s to its value; write -%[2]s=%s, or pass two arguments", i+1, s.flag, s.arg)
		}
	}
	subject := fmt.Sprintf("argument %d", i+1)
	near := suggest.Nearest(name, known)
	if regexp.MustCompile(flagShaped).MatchString(name) && (near != "" || !l.afterPrivate(args, i)) {
		subject = "-" + name
	}
	if near != "" {
		return usagef("%s is not a flag; did you mean -%s?", subject, near)
	}
	return usagef("%s is not a flag; confd -help lists them", subject)
}

// Words of other shapes are not repeated in messages: they may be part of a password.
const (
	flagShaped = `^[A-Za-z_-]{1,30}$`
	wordShaped = `^[\w./-]{1,60}$`
)

// afterPrivate reports whether args[i] may be a credential that has slipped out of place.
func (l *loader) afterPrivate(args []string, i int) bool {
	return slices.ContainsFunc(args[:i], func(arg string) bool {
		s, ok := l.byArg(arg)
		return ok && s.private
	})
}

// strayWord refuses args[i]. To go on without it, and the flags after it, could write files for someone who meant only to look.
func (l *loader) strayWord(args []string, i int) error {
	if namesBackend(args[i]) && !l.afterPrivate(args, i) {
		return usagef("two arguments name a backend; remove one, or write -backend %s,%s for layers", l.backendWord, args[i])
	}
	subject := fmt.Sprintf("argument %d", i+1)
	if args[i] == "" || regexp.MustCompile(wordShaped).MatchString(args[i]) && !l.afterPrivate(args, i) {
		subject += fmt.Sprintf(" (%q)", args[i])
	}
	return usagef("%s is not a flag, a command or a backend; %s", subject, l.strayFix(args, i))
}

func (l *loader) strayFix(args []string, i int) string {
	if strings.HasPrefix(args[i], "–") || strings.HasPrefix(args[i], "—") {
		return "it starts with a typographic dash, so retype it with -"
	}
	if i > 0 {
		s, ok := l.byArg(args[i-1])
		if on, err := strconv.ParseBool(args[i]); err == nil && ok && s.boolean() && !strings.Contains(args[i-1], "=") {
			return fmt.Sprintf("-%s on its own means true, so write -%[1]s=%t", s.flag, on)
		}
	}
	if near := nearestWord(args[i]); near != "" {
		return "did you mean confd " + near + "?"
	}
	if i == 0 {
		return "confd help lists them, and a plugin is named with -backend"
	}
	return "remove it, put -- before a program to run, quote a value that holds spaces, or repeat -node or -file for each value"
}
