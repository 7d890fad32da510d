package file

import (
	"errors"
	"regexp"
	"strings"
)

const maxBraces = 100

var (
	errUnset    = errors.New("a $ names a variable that no earlier line sets; for a plain $, put the value in single quotes, or else set the variable above")
	errRequired = errors.New("a variable that ${NAME?} or ${NAME:?} requires has no value; set it on an earlier line")
	errBraces   = errors.New("a ${ is neither ${NAME} nor a form such as ${NAME:-default}; for a plain $, put the value in single quotes")
	errDeep     = errors.New("${ is nested deeper than the limit of 100; use fewer defaults")
	errExpanded = errors.New("the values, with their variables replaced, exceed the limit of 64 MiB; use fewer references to large variables")
)

var (
	plainVariable  = regexp.MustCompile(`^[_a-zA-Z]\w*`)
	bracedVariable = regexp.MustCompile(`^\{([_a-zA-Z]\w*)(\}|:?[-+?])`)
)

// expansion replaces the variables in one value of a .env file.
type expansion struct {
	rest   string
	out    strings.Builder
	lookup func(name string) (string, bool)
	room   int
}

// expand returns text with its variables replaced, which may take up to room bytes.
func expand(text string, lookup func(string) (string, bool), room int) (string, error) {
	x := expansion{rest: text, lookup: lookup, room: room}
	if err := x.text(0, true); err != nil {
		return "", err
	}
	return x.out.String(), nil
}

// text reads to the end or, within depth pairs of braces, past the closing one. It skips a default that is not used.
func (x *expansion) text(depth int, used bool) error {
	if depth > maxBraces {
		return errDeep
	}
	for open := 0; x.rest != ""; {
		c := x.rest[0]
		x.rest = x.rest[1:]
		switch {
		case c == '$' && strings.HasPrefix(x.rest, "$"):
			x.rest = x.rest[1:]
		case c == '$' && (strings.HasPrefix(x.rest, "{") || plainVariable.MatchString(x.rest)):
			if err := x.variable(depth, used); err != nil {
				return err
			}
			continue
		case c == '{':
			open++
		case c == '}' && open > 0:
			open--
		case c == '}' && depth > 0:
			return nil
		}
		if used {
			x.out.WriteByte(c)
		}
	}
	if depth > 0 {
		return errBraces
	}
	return nil
}

// variable reads what follows a $.
func (x *expansion) variable(depth int, used bool) error {
	name, operator := plainVariable.FindString(x.rest), "}"
	if name != "" {
		x.rest = x.rest[len(name):]
	} else if m := bracedVariable.FindStringSubmatch(x.rest); m != nil {
		name, operator, x.rest = m[1], m[2], x.rest[len(m[0]):]
	} else {
		return errBraces
	}
	value, set := x.lookup(name)
	operator, needsText := strings.CutPrefix(operator, ":")
	set = set && (value != "" || !needsText)
	switch {
	case !used:
	case !set && operator == "}":
		return errUnset
	case !set && operator == "?":
		return errRequired
	case x.out.Len()+len(value) > x.room:
		return errExpanded
	case operator != "+":
		x.out.WriteString(value)
	}
	if operator == "}" {
		return nil
	}
	return x.text(depth+1, used && (operator == "-" && !set || operator == "+" && set))
}
