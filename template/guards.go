package template

import (
	"reflect"
	text "text/template"
	"text/template/parse"
)

// Guards are functions added to a pipeline, to see what is about to be printed or
// ranged over. They are bound after the template's own names, so it cannot call them.
const (
	printGuard = "_print"
	rangeGuard = "_range"
)

// guarder adds the guards to one tree. A call costs about as much as the action
// itself, so it leaves out those that the types in the source make needless.
type guarder struct {
	t     *Template
	used  text.FuncMap
	types plainness
}

// addGuards adds them under root, and to used.
func (t *Template) addGuards(root *parse.ListNode, used text.FuncMap) {
	guarder{t, used, newPlainness(root, used)}.list(root, false)
}

func (g guarder) list(list *parse.ListNode, plainDot bool) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		if n, ok := node.(*parse.ActionNode); ok && !g.types.declare(n.Pipe, plainDot) && len(n.Pipe.Decl) == 0 {
			g.guard(n.Pipe, printGuard, g.t.printable)
		}
		b := branch(node)
		if b == nil {
			continue
		}
		inner := g.types.declare(b.Pipe, plainDot)
		switch node.Type() {
		case parse.NodeIf:
			inner = plainDot
		case parse.NodeRange:
			if !g.givesCollection(b.Pipe) {
				g.guard(b.Pipe, rangeGuard, rangeable)
			}
		}
		g.list(b.List, inner)
		g.list(b.ElseList, plainDot)
	}
}

func (g guarder) givesCollection(pipe *parse.PipeNode) bool {
	f := g.used[callee(pipe.Cmds[len(pipe.Cmds)-1])]
	if f == nil {
		return false
	}
	kind := reflect.TypeOf(f).Out(0).Kind()
	return kind == reflect.Slice || kind == reflect.Map
}

func (g guarder) guard(pipe *parse.PipeNode, name string, f any) {
	g.used[name] = f
	word := parse.NewIdentifier(name).SetPos(pipe.Pos)
	pipe.Cmds = append(pipe.Cmds, &parse.CommandNode{NodeType: parse.NodeCommand, Pos: pipe.Pos, Args: []parse.Node{word}})
}

func rangeable(value any) (any, error) {
	if v := reflect.ValueOf(value); v.CanInt() && v.Int() > maxItems || v.CanUint() && v.Uint() > maxItems {
		return nil, fault{"the range is longer than the limit of 10 million items", "use a smaller number"}
	}
	return value, nil
}

// printable panics with its error, which text/template catches, since a second result slows every call.
func (t *Template) printable(value any) any {
	switch value.(type) {
	case string, bool, int:
		return value
	case nil:
		panic(noValue{})
	}
	t.take(t.printSize(value))
	return t.inFull(value)
}
