package tomlfile

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

const (
	maxNesting    = 100
	variableForms = "write ${NAME} or ${NAME:-default}, or $${ for a plain ${"
)

var (
	leadingName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*`)
	upperName   = regexp.MustCompile(`^[A-Z_][A-Z0-9_]*$`)

	errUnclosed = errors.New("a ${ is not closed; add the }, or write $${ for a plain ${")
)

// expandText replaces ${VAR}, which must be set, and ${VAR:-default}, whose default
// applies when VAR is unset or empty and may itself hold variables. "$${" gives
// "${", and any other "$" stays. What a variable holds is not expanded, and no error shows it.
func expandText(text string, lookup func(string) (string, bool)) (string, error) {
	return (&expander{lookup: lookup}).all(text)
}

// expandSecret is expandText for a credential, which may hold "${" by chance. Whatever is not
// a well-formed variable stays as typed, and an error names a variable only if it is in upper case.
func expandSecret(text string, lookup func(string) (string, bool)) (string, error) {
	return (&expander{lookup: lookup, secret: true}).all(text)
}

type expander struct {
	lookup func(string) (string, bool)
	secret bool
}

// piece is the expansion of some text, and the text that follows it.
type piece struct {
	value, rest string
	// unset is the first variable that value lacks. That is no fault in a default that goes unused.
	unset string
}

func (x *expander) all(text string) (string, error) {
	p, err := x.sequence(text, 0)
	switch {
	case err != nil:
		return "", err
	case p.unset == "":
		return p.value, nil
	case x.secret && !upperName.MatchString(p.unset):
		return "", errors.New("a ${...} names a variable that is not set; set it, or write $${ for a plain ${")
	}
	return "", fmt.Errorf("the variable %s is not set; set it, give a default as in ${%[1]s:-text}, or write $${ for a plain ${", p.unset)
}

// sequence expands text to its end or, within a default, to the closing brace.
func (x *expander) sequence(text string, depth int) (piece, error) {
	var out strings.Builder
	var unset string
	for text != "" && (depth == 0 || text[0] != '}') {
		p, err := x.next(text, depth)
		if err != nil {
			return piece{}, err
		}
		out.WriteString(p.value)
		text, unset = p.rest, cmp.Or(unset, p.unset)
	}
	return piece{out.String(), text, unset}, nil
}

// next expands the escape, variable or byte that text starts with.
func (x *expander) next(text string, depth int) (piece, error) {
	lenient := x.secret && depth == 0
	switch {
	case strings.HasPrefix(text, "$${"):
		if !lenient || x.wellFormed(text[len("$${"):]) {
			return piece{value: "${", rest: text[len("$${"):]}, nil
		}
	case strings.HasPrefix(text, "${"):
		if p, err := x.variable(text[len("${"):], depth); err == nil || !lenient {
			return p, err
		}
	}
	return piece{value: text[:1], rest: text[1:]}, nil
}

func (x *expander) wellFormed(text string) bool {
	_, err := x.variable(text, 0)
	return err == nil
}

// variable expands what follows a "${".
func (x *expander) variable(text string, depth int) (piece, error) {
	name := leadingName.FindString(text)
	rest := text[len(name):]
	switch {
	case rest == "":
		return piece{}, errUnclosed
	case name == "":
		return piece{}, errors.New("a ${ is not followed by a variable name; " + variableForms)
	case rest[0] == '}':
		if value, set := x.lookup(name); set {
			return piece{value: value, rest: rest[1:]}, nil
		}
		return piece{rest: rest[1:], unset: name}, nil
	case !strings.Contains(rest, "}"):
		return piece{}, errUnclosed
	case !strings.HasPrefix(rest, ":-"):
		return piece{}, fmt.Errorf("${%s...} is in a form that confd does not expand; write ${%[1]s} or ${%[1]s:-default}, or $${ for a plain ${", name)
	case depth == maxNesting:
		return piece{}, fmt.Errorf("defaults nest deeper than the limit of %d; nest fewer of them", maxNesting)
	}
	p, err := x.sequence(rest[len(":-"):], depth+1)
	if err != nil || p.rest == "" {
		return piece{}, cmp.Or(err, errUnclosed)
	}
	p.rest = p.rest[1:]
	if value, _ := x.lookup(name); value != "" {
		p.value, p.unset = value, ""
	}
	return p, nil
}
