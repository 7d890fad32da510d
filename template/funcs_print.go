package template

import (
	"encoding/json"
	"fmt"
	"iter"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"strings"
	text "text/template"
)

// printFuncs are text/template's own, but keep to the limits, refuse a missing value and print numbers in full.
func (t *Template) printFuncs() text.FuncMap {
	return text.FuncMap{
		"print":    t.printing(fmt.Sprint),
		"printf":   t.printf,
		"println":  t.printing(fmt.Sprintln),
		"html":     t.printing(text.HTMLEscaper),
		"js":       t.printing(text.JSEscaper),
		"urlquery": t.printing(text.URLQueryEscaper),
	}
}

func (t *Template) printing(sprint func(...any) string) func(...any) (string, error) {
	return func(args ...any) (string, error) {
		if err := refuseNil(args); err != nil {
			return "", err
		}
		if err := t.weigh(args...); err != nil {
			return "", err
		}
		for i, arg := range args {
			args[i] = t.inFull(arg)
		}
		return t.bounded(sprint(args...))
	}
}

func (t *Template) printf(format string, args ...any) (string, error) {
	if err := t.fits(padding(format, args)); err != nil {
		return "", err
	}
	if err := t.weigh(args...); err != nil {
		return "", err
	}
	if slices.ContainsFunc(args, func(arg any) bool { _, isText := arg.(string); return !isText }) {
		for i, verb := range verbs(format) {
			switch {
			case i >= len(args) || verb == 'T':
			case args[i] == nil:
				return "", noValue{1 + i}
			case t.decodes:
				args[i] = t.suited(args[i], verb)
			}
		}
	}
	return t.bounded(fmt.Sprintf(format, args...))
}

// suited returns arg in a type that verb prints exactly, since a decoded number's type depends on its size.
func (t *Template) suited(arg any, verb byte) any {
	if strings.IndexByte("vsq", verb) < 0 {
		arg = untyped(arg)
	}
	switch arg.(type) {
	case int, uint64, json.Number:
		n, whole := new(big.Int).SetString(fmt.Sprint(arg), 10)
		if _, isText := arg.(json.Number); whole && isText && verb == 'd' {
			return n
		}
		if whole && strings.IndexByte("eEfFgG", verb) >= 0 {
			return new(big.Float).SetInt(n)
		}
	}
	if verb == 'v' {
		return t.inFull(arg)
	}
	return arg
}

// verbs yields the index of each argument that format prints, with the verb.
func verbs(format string) iter.Seq2[int, byte] {
	return func(yield func(int, byte) bool) {
		arg, inVerb := 0, false
		for at := 0; at < len(format); at++ {
			switch c := format[at]; {
			case !inVerb || c == '%':
				inVerb = !inVerb && c == '%'
			case c == '*':
				arg++
			case c == '[':
				index, _, _ := strings.Cut(format[at+1:], "]")
				if n, err := strconv.Atoi(index); err == nil && n > 0 {
					arg = n - 1
				}
				at += len(index) + 1
			case strings.IndexByte("+-# .0123456789", c) < 0:
				if !yield(arg, c) {
					return
				}
				arg, inVerb = arg+1, false
			}
		}
	}
}

// padding returns about how much the widths in format, and its reuse of text by index, can add.
func padding(format string, args []any) (size float64) {
	const maxWidth = 1e6 // fmt's own limit
	items, longest := 1, 0
	for _, arg := range args {
		if v := reflect.ValueOf(arg); v.Kind() == reflect.String {
			longest = max(longest, v.Len())
		} else if v.Kind() == reflect.Slice || v.Kind() == reflect.Map { // a width applies to each item
			items = max(items, v.Len())
		}
	}
	inVerb, width := false, 0.0
	for _, c := range []byte(format) {
		switch {
		case !inVerb:
			inVerb = c == '%'
		case '0' <= c && c <= '9':
			width = min(maxWidth, width*10+float64(c-'0'))
		case c == ']':
			size, width = size+float64(longest), 0
		default:
			size, width = size+width*float64(items), 0
			inVerb = strings.IndexByte("+-# .[*", c) >= 0
		}
	}
	return size
}
