package template

import (
	"fmt"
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

// keywords follows the left delimiter.
const keywords = `-?\s*(if|range|with|block|define|else\s+(?:if|with)|end)\b`

var defaultKeyword = regexp.MustCompile(`\{\{` + keywords)

// checkNesting refuses blocks so deep that they could overflow the parser's stack, which has no limit of its own.
func (t *Template) checkNesting() error {
	var outer []int // the depth outside each open block; one end closes a whole chain of else-ifs
	depth, keyword := 0, defaultKeyword
	if left := t.opts.Delimiters.Left; left != "" {
		keyword = regexp.MustCompile(regexp.QuoteMeta(left) + keywords)
	}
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
		r.abort(t.errorAt(r.at, fault{"the render exceeds the limit of 100 million steps", runsAway}))
	case len(p) > t.maxBytes-r.held:
		r.abort(t.errorAt(r.at, tooLarge("the rendered file", t.maxBytes)))
	case !r.out.hasRoom(p) && !r.memory.take(float64(max(len(p), cap(r.out.last)))):
		r.abort(t.errorAt(r.at, tooMuchMemory))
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

// The checks below are for template functions. They panic with a fault, of which text/template makes the call's error.

// take comes before a function allocates about size bytes, and is where a render without loops or output is stopped.
// Size is a float so that the product which predicts it cannot overflow.
func (t *Template) take(size float64) {
	if err := t.run.ctx.Err(); err != nil {
		panic(err)
	}
	if !t.run.memory.take(size) {
		panic(tooMuchMemory)
	}
}

// takeText is take for a text result.
func (t *Template) takeText(size float64) {
	if size > float64(t.maxText()) {
		panic(tooLarge("the result", t.maxText()))
	}
	t.take(size)
}

// takeList is take for a list whose items each take size bytes.
func (t *Template) takeList(items, size float64) {
	if items > maxItems {
		panic(tooManyItems)
	}
	t.take(items * size)
}

// stoppable runs slow, but leaves it to finish on its own if the render is stopped. It must not touch t.
func (t *Template) stoppable(slow func()) {
	failure := make(chan any, 1)
	go func() {
		defer func() { failure <- recover() }()
		slow()
	}()
	select {
	case <-t.run.ctx.Done():
		panic(t.run.ctx.Err())
	case f := <-failure:
		if f != nil {
			panic(f)
		}
	}
}

// bounded checks a result whose size could not be told beforehand.
func (t *Template) bounded(s string) string {
	t.takeText(float64(len(s)))
	return s
}
