package template

import (
	"fmt"
	"reflect"
	"regexp"
	"runtime"
	"strings"
	"text/template/parse"
)

const (
	maxBytes = 256 << 20
	// maxText bounds a function's result. It is lower than maxBytes because
	// a recursion holds on to every result on the way, and fmt copies each.
	maxText  = 64 << 20
	maxItems = 10_000_000
	// maxDepth counts template calls and the blocks around them, since both use stack.
	// text/template counts calls alone, which lets the stack overflow.
	maxDepth = 10_000
	// maxSteps counts checkpoints, to end the loops in loops that write nothing.
	maxSteps = 100_000_000
	// maxNesting bounds lists and maps in each other: printers and encoders recurse, and a stack overflow is fatal.
	maxNesting = 1000
)

var (
	tooManyItems = fault{"the list is longer than the limit of 10 million items", "narrow the range"}
	tooDeep      = fault{"a list or map holds itself, or is nested past the limit of 1,000 levels", "store a deepCopy of it, or nest less"}
)

// checkNesting refuses blocks so deep that they could overflow the parser's stack, which has no limit of its own.
func (t *Template) checkNesting() error {
	if strings.Count(t.source, "{{") <= maxDepth {
		return nil
	}
	keyword := regexp.MustCompile(`\{\{-?\s*(if|range|with|block|define|else\s+(?:if|with)|end)\b`)
	var outer []int // the depth outside each open block; one end closes a whole chain of else-ifs
	depth := 0
	for _, m := range keyword.FindAllStringSubmatchIndex(t.source, -1) {
		switch word := t.source[m[2]:m[3]]; {
		case strings.HasPrefix(word, "else"):
			depth++
		case word != "end":
			outer, depth = append(outer, depth), depth+1
		case len(outer) > 0:
			outer, depth = outer[:len(outer)-1], outer[len(outer)-1]
		}
		if depth > maxDepth {
			return t.errorAt(parse.Pos(m[2]), fault{"blocks are nested past the limit of 10,000 levels", "close each with {{end}}, or nest less"})
		}
	}
	return nil
}

// output collects a render's bytes and enforces its limits.
type output struct{ t *Template }

func (o output) Write(p []byte) (int, error) {
	t, r := o.t, o.t.run
	if len(p) == 0 && cap(p) == 1 {
		if c, ok := t.checkpoints[&p[:1][0]]; ok {
			r.at = c.pos
			r.depth += c.descent
			r.steps++
		}
	}
	switch {
	case r.ctx.Err() != nil:
		r.abort(r.ctx.Err())
	case r.depth > maxDepth:
		r.abort(t.errorAt(r.at, fault{
			"templates are nested past the limit of 10,000 levels",
			"give the recursion a condition that ends it",
		}))
	case r.steps > maxSteps:
		r.abort(t.errorAt(r.at, fault{"the render is past the limit of 100 million steps", runsAway}))
	case len(p) > t.maxBytes-r.held:
		r.abort(t.errorAt(r.at, tooLarge("the rendered file", t.maxBytes)))
	}
	r.held += len(p)
	r.out.write(p)
	return len(p), nil
}

// abort ends the render's goroutine. An error from Write would do, but text/template makes it
// a panic that each enclosing range raises anew, which takes minutes in a deep recursion.
func (r *run) abort(err error) {
	r.err = err
	runtime.Goexit()
}

func tooLarge(what string, limit int) fault {
	return fault{fmt.Sprintf("%s is larger than the limit of %d MiB", what, limit>>20), runsAway}
}

func (t *Template) maxText() int { return min(t.maxBytes, maxText) }

// fits refuses a result of size bytes, before a loop doubles it until memory runs out.
// Size is a float so that the product which predicts it cannot overflow.
func (t *Template) fits(size float64) error {
	if size > float64(t.maxText()) {
		return tooLarge("the result", t.maxText())
	}
	return nil
}

func (t *Template) bounded(s string) (string, error) {
	if err := t.fits(float64(len(s))); err != nil {
		return "", err
	}
	return s, nil
}

// weigh refuses values that cannot be written out: those that are endless, and those
// that hold the same list so many times over that their text would pass the limit.
func (t *Template) weigh(values ...any) error {
	s := scale{room: t.maxText()}
	for _, value := range values {
		switch {
		case s.add(reflect.ValueOf(value), 0):
		case s.room < 0:
			return tooLarge("the result", t.maxText())
		default:
			return tooDeep
		}
	}
	return nil
}

// scale counts down the bytes left. An item weighs its text and its indent.
type scale struct{ room int }

func (s *scale) add(v reflect.Value, depth int) bool {
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if s.room -= depth; s.room < 0 || depth > maxNesting {
		return false
	}
	ok := true
	switch v.Kind() {
	case reflect.String:
		s.room -= v.Len()
	case reflect.Slice:
		for i := 0; ok && i < v.Len(); i++ {
			ok = s.add(v.Index(i), depth+1)
		}
	case reflect.Struct:
		for i := 0; ok && i < v.NumField(); i++ {
			ok = s.add(v.Field(i), depth+1)
		}
	case reflect.Map:
		for entry := v.MapRange(); ok && entry.Next(); {
			ok = s.add(entry.Key(), depth+1) && s.add(entry.Value(), depth+1)
		}
	}
	return ok && s.room >= 0
}
