package template

import (
	"encoding/json"
	"fmt"
	"iter"
	"math"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"strings"
	text "text/template"
)

// printFuncs are text/template's own, but keep to the limits, refuse a missing value and print numbers in full.
func (t *Template) printFuncs() text.FuncMap {
	escapeSize := func(args ...any) float64 { return t.escapeSize(itemSize, args...) }
	return text.FuncMap{
		"print":    t.printing(fmt.Sprint, t.printSize),
		"printf":   t.printf,
		"println":  t.printing(fmt.Sprintln, t.printSize),
		"html":     t.printing(text.HTMLEscaper, escapeSize),
		"js":       t.printing(text.JSEscaper, escapeSize),
		"urlquery": t.printing(text.URLQueryEscaper, escapeSize),
	}
}

func (t *Template) printing(sprint func(...any) string, size func(...any) float64) func(...any) (string, error) {
	return func(args ...any) (string, error) {
		if i := slices.Index(args, nil); i >= 0 {
			return "", noValue{i}
		}
		t.take(size(args...))
		for i, arg := range args {
			args[i] = t.inFull(arg)
		}
		return t.bounded(sprint(args...)), nil
	}
}

func (t *Template) printf(format string, args ...any) (string, error) {
	t.admitFormat(format, args)
	for v := range verbs(format) {
		switch {
		case v.arg >= len(args) || v.letter == 'T':
		case args[v.arg] == nil:
			return "", noValue{1 + v.arg}
		case t.decodes:
			args[v.arg] = t.suited(args[v.arg], v.letter)
		}
	}
	return t.bounded(fmt.Sprintf(format, args...)), nil
}

// admitFormat refuses a format whose widths, or whose reuse of an argument by index, would run away.
func (t *Template) admitFormat(format string, args []any) {
	padded, work := 0.0, t.printSize(args...)
	for v := range verbs(format) {
		if v.arg >= len(args) {
			continue
		}
		for _, i := range v.stars {
			if i < len(args) && isNumber(reflect.ValueOf(args[i])) {
				v.width += min(maxWidth, math.Abs(toFloat(reflect.ValueOf(args[i]))))
			}
		}
		w := t.weigh(args[v.arg])
		if padded += w.size(1, v.width); padded > float64(t.maxText()) { // a width applies to each item
			break
		}
		if strings.IndexByte("vsd", v.letter) < 0 {
			work += w.size(5*printCopies, 0) // "% #x" makes five bytes of one
		}
	}
	t.takeText(padded)
	t.take(max(work, printCopies*padded))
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

// maxWidth is fmt's own limit.
const maxWidth = 1e6

// verb is a place where a format prints an argument.
type verb struct {
	arg    int
	letter byte
	width  float64 // and precision, as far as the format gives them
	stars  []int   // the arguments that give the rest
}

func verbs(format string) iter.Seq[verb] {
	return func(yield func(verb) bool) {
		v, inVerb, number := verb{}, false, 0.0
		for at := 0; at < len(format); at++ {
			c := format[at]
			if inVerb && '0' <= c && c <= '9' {
				number = min(maxWidth, number*10+float64(c-'0'))
				continue
			}
			v.width, number = v.width+number, 0
			switch {
			case !inVerb || c == '%':
				v, inVerb = verb{arg: v.arg}, !inVerb && c == '%'
			case c == '*':
				v.stars = append(v.stars, v.arg)
				v.arg++
			case c == '[':
				index, _, _ := strings.Cut(format[at+1:], "]")
				if n, err := strconv.Atoi(index); err == nil && n > 0 {
					v.arg = n - 1
				}
				at += len(index) + 1
			case strings.IndexByte("+-# .", c) < 0:
				if v.letter = c; !yield(v) {
					return
				}
				v, inVerb = verb{arg: v.arg + 1}, false
			}
		}
	}
}
