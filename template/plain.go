package template

import (
	"reflect"
	text "text/template"
	"text/template/parse"
)

// plainness tells from a tree's source which values are plain: text, integers, and
// the likes of pairs and lists of text. Neither they nor their parts can be missing.
type plainness struct {
	used    text.FuncMap
	unknown map[string]bool // the variables that may hold something else
}

func newPlainness(root *parse.ListNode, used text.FuncMap) plainness {
	p := plainness{used, map[string]bool{}}
	// An assignment can reach an earlier use by way of a loop, and declare does not see the pipes inside others.
	var inner bool
	visit := func(node parse.Node) {
		switch n := node.(type) {
		case *parse.ActionNode, *parse.IfNode, *parse.RangeNode, *parse.WithNode:
			inner = false
		case *parse.PipeNode:
			if inner || n.IsAssign {
				p.forget(n)
			}
			inner = true
		case *parse.TemplateNode:
			inner = true
		}
	}
	walk(root, visit)
	return p
}

func (p plainness) forget(pipe *parse.PipeNode) {
	for _, variable := range pipe.Decl {
		p.unknown[variable.Ident[0]] = true
	}
}

// declare reports whether pipe is plain, and notes that of its variables. Calls come in the order of the source.
func (p plainness) declare(pipe *parse.PipeNode, dot bool) bool {
	plain := p.of(pipe, dot)
	if !plain {
		p.forget(pipe)
	}
	return plain
}

// of reports whether node is plain, given whether the dot is.
func (p plainness) of(node parse.Node, dot bool) bool {
	switch n := node.(type) {
	case *parse.StringNode, *parse.NumberNode, *parse.BoolNode:
		return true
	case *parse.DotNode, *parse.FieldNode:
		return dot
	case *parse.VariableNode:
		return n.Ident[0] != "$" && !p.unknown[n.Ident[0]]
	case *parse.ChainNode:
		return p.of(n.Node, dot)
	case *parse.IdentifierNode:
		f := p.used[n.Ident]
		return n.Ident == "len" || n.Ident == "not" || f != nil && isPlain(reflect.TypeOf(f).Out(0))
	case *parse.PipeNode:
		plain := true
		for _, cmd := range n.Cmds {
			switch callee(cmd) {
			case "index", "slice", "reverse", "and", "or": // these give an argument, or a part of one
				for _, arg := range cmd.Args[1:] {
					plain = plain && p.of(arg, dot)
				}
			default:
				plain = p.of(cmd.Args[0], dot)
			}
		}
		return plain
	}
	return false
}

func isPlain(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.String, reflect.Int, reflect.Int64, reflect.Bool, reflect.Struct:
		return true
	case reflect.Slice, reflect.Pointer:
		return isPlain(t.Elem())
	}
	return false
}
