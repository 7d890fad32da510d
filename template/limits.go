package template

import (
	"fmt"
	"runtime"
	"text/template/parse"
)

const (
	maxBytes = 256 << 20
	maxItems = 10_000_000
	// maxDepth counts template calls and the blocks around them, since both use stack.
	// text/template counts calls alone, which lets the stack overflow.
	maxDepth = 10_000
)

// checkpoint is a place where a render can be stopped: the start of a loop's body, or
// either side of a template call. text/template has no hook for that, but it writes
// even an empty text node, and the address of that node's spare byte tells which it is.
type checkpoint struct {
	pos     parse.Pos
	descent int
}

func (t *Template) newCheckpoint(pos parse.Pos, descent int) parse.Node {
	if t.checkpoints == nil {
		t.checkpoints = map[*byte]checkpoint{}
	}
	spare := make([]byte, 1)
	t.checkpoints[&spare[0]] = checkpoint{pos, descent}
	return &parse.TextNode{NodeType: parse.NodeText, Pos: pos, Text: spare[:0]}
}

// addCheckpoints adds them to list, which lies depth blocks deep in its template.
func (t *Template) addCheckpoints(list *parse.ListNode, depth int) {
	if list == nil {
		return
	}
	marked := make([]parse.Node, 0, len(list.Nodes))
	for _, node := range list.Nodes {
		if b := branch(node); b != nil {
			t.addCheckpoints(b.List, depth+1)
			t.addCheckpoints(b.ElseList, depth+1)
		}
		switch n := node.(type) {
		case *parse.TemplateNode:
			marked = append(marked, t.newCheckpoint(n.Pos, depth), n, t.newCheckpoint(n.Pos, -depth))
			continue
		case *parse.RangeNode:
			n.List.Nodes = append([]parse.Node{t.newCheckpoint(n.Pos, 0)}, n.List.Nodes...)
		}
		marked = append(marked, node)
	}
	list.Nodes = marked
}

// output collects a render's bytes and enforces its limits.
type output struct{ t *Template }

func (o output) Write(p []byte) (int, error) {
	t, r := o.t, o.t.run
	if len(p) == 0 && cap(p) == 1 {
		if c, ok := t.checkpoints[&p[:1][0]]; ok {
			r.at = c.pos
			r.depth += c.descent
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
	case len(p) > t.maxBytes-r.out.Len():
		r.abort(t.errorAt(r.at, t.tooLarge("the rendered file")))
	}
	return r.out.Write(p)
}

// abort ends the render's goroutine. An error from Write would do, but text/template makes it
// a panic that each enclosing range raises anew, which takes minutes in a deep recursion.
func (r *run) abort(err error) {
	r.err = err
	runtime.Goexit()
}

func (t *Template) tooLarge(what string) fault {
	return fault{
		fmt.Sprintf("%s is larger than the limit of %d MiB", what, t.maxBytes>>20),
		"look for a loop or a recursion that runs away",
	}
}

// bounded refuses text that no file could hold, before a loop doubles it until memory runs out.
func (t *Template) bounded(s string) (string, error) {
	if len(s) > t.maxBytes {
		return "", t.tooLarge("the result")
	}
	return s, nil
}
