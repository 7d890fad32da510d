package file

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/env"
)

// Compose's own parser is of no use here: it quotes values in its errors, and takes an
// unset variable for empty with a log line that holds the name, which may be half a password.

// No error names a variable, for the same reason.
var (
	errNoName   = errors.New("the line is not NAME=value; fix it, or put a value of several lines in quotes")
	errUnclosed = errors.New("a quote is never closed; close it, or put the whole value in the other kind of quotes")
	errAfter    = errors.New("text follows the closing quote; write a quote within a value as \\\" or \\'")
	errNested   = errors.New("this is nested YAML, but the file's name makes it a .env file; rename it to end in .yaml")
	errBorrowed = errors.New("the value depends on a variable in confd's environment, which Compose would use and confd does not; " +
		"write the value out, in single quotes if it has a plain $, or unset the variable")
)

var (
	envName   = regexp.MustCompile(`^(?:export[ \t]+)?([\pL\pN_.\[\]-]+)[ \t]*`)
	envEscape = regexp.MustCompile(`\\(?:[abfnrtv$\\]|0[0-3][0-7]{2})`)
	lineEnds  = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	envKey    = env.New(nil).(backends.Layout).Key
)

// isDotenv accepts .env, x.env and .env.local, but not .env.yaml.
func isDotenv(path string) bool {
	name := strings.ToLower(filepath.Base(path))
	ext := filepath.Ext(name)
	return ext == ".env" || strings.HasPrefix(name, ".env.") && !slices.Contains([]string{".yaml", ".yml", ".json", ".toml"}, ext)
}

// isDotenvSample accepts the files of placeholders that projects keep beside .env, and that would win over it.
func isDotenvSample(name string) bool {
	return isDotenv(name) && slices.Contains([]string{".example", ".sample", ".template", ".dist"}, strings.ToLower(filepath.Ext(name)))
}

// dotenv is the state of reading a .env file.
type dotenv struct {
	*document
	defined map[string]string
	room    int  // bytes left for values, which variables can multiply
	opened  bool // the last statement was "name:", as YAML starts a map
}

func (d *document) readDotenv(data []byte) error {
	e := dotenv{document: d, defined: map[string]string{}, room: maxFileSize}
	d.blank = true
	for text, line := lineEnds.Replace(string(data)), 1; text != ""; {
		rest, err := e.statement(text, line)
		if err != nil {
			return d.errorf(line, "%w", err)
		}
		text, line = rest, line+strings.Count(text[:len(text)-len(rest)], "\n")
	}
	return nil
}

// statement reads the line that text starts with, or more if a quote goes on.
func (e *dotenv) statement(text string, line int) (rest string, err error) {
	first, rest, _ := strings.Cut(text, "\n")
	if isBlank(first) {
		return rest, nil
	}
	indent := len(first) - len(strings.TrimLeft(first, " \t\u00a0"))
	head := envName.FindStringSubmatch(first[indent:])
	if e.blank = false; e.opened && indent > 0 {
		return "", errNested
	} else if head == nil {
		return "", errNoName
	}
	name, at := head[1], indent+len(head[0])
	if at == len(first) {
		return rest, e.inherit(name, line)
	}
	if first[at] != '=' && first[at] != ':' {
		return "", errNoName
	}
	e.opened = first[at] == ':' && isBlank(first[at+1:])
	value, rest, err := e.value(strings.TrimLeft(text[at+1:], " \t\u00a0"))
	if err != nil {
		return "", err
	}
	key := envKey(name)
	e.defined[name], e.room = value, e.room-len(value)
	e.entries = append(e.entries, entry{key: key, value: value, line: int32(line)})
	return rest, e.spend(key)
}

func isBlank(line string) bool {
	line = strings.TrimSpace(line)
	return line == "" || line[0] == '#'
}

// inherit handles a name with no value, which Compose takes from the environment.
func (e *dotenv) inherit(name string, line int) error {
	own, defined := e.defined[name]
	if outer, set := os.LookupEnv(name); set && (!defined || outer != own) {
		return errBorrowed
	}
	e.warning = cmp.Or(e.warning, fmt.Sprintf("Line %d of %s has no =, so it sets no key; write NAME=value, or remove it", line, e.path))
	return nil
}

// value reads the value that text starts with, and the rest of its last line.
func (e *dotenv) value(text string) (value, rest string, err error) {
	if text == "" || text[0] != '"' && text[0] != '\'' {
		value, rest, _ = strings.Cut(text, "\n")
		value, _, _ = strings.Cut(value, " #")
		value, err = e.interpolate(strings.TrimSpace(value))
		return value, rest, err
	}
	quote, end := text[:1], 1
	for ; end < len(text) && text[end] != quote[0]; end++ {
		if text[end] == '\\' {
			end++
		}
	}
	if end >= len(text) {
		return "", "", errUnclosed
	}
	after, rest, _ := strings.Cut(text[end+1:], "\n")
	if !isBlank(after) {
		return "", "", errAfter
	}
	if value = strings.ReplaceAll(text[1:end], `\`+quote, quote); quote == `"` {
		value, err = e.interpolate(envEscape.ReplaceAllStringFunc(value, unescape))
	}
	return value, rest, err
}

func unescape(escape string) string {
	if escape == `\$` {
		return "$$"
	}
	r, _, _, _ := strconv.UnquoteChar(strings.Replace(escape, `\0`, `\`, 1), '"') // envEscape matches only valid ones
	return string(r)
}

// interpolate replaces the file's own variables. The environment only serves to tell whether Compose would differ.
func (e *dotenv) interpolate(text string) (string, error) {
	if !strings.Contains(text, "$") {
		return text, nil
	}
	own := func(name string) (string, bool) {
		value, ok := e.defined[name]
		return value, ok
	}
	value, err := expand(text, own, e.room)
	composed, composeErr := expand(text, func(name string) (string, bool) {
		if value, ok := os.LookupEnv(name); ok {
			return value, true
		}
		return own(name)
	}, e.room)
	if composed != value || (err == nil) != (composeErr == nil) {
		return "", errBorrowed
	}
	return value, err
}
