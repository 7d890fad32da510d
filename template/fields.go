package template

import (
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"
	text "text/template"
	"text/template/parse"

	"github.com/confd/confd/internal/suggest"
)

// noData is the type of the dot in a template that is given none.
type noData struct{}

// fieldChecker finds fields that do not exist. A nil type is one that only a render can tell, and passes.
type fieldChecker struct {
	*checker
	t   *Template
	own text.FuncMap
	// assigned has the variables that = gives another value, perhaps of another type.
	assigned map[string]bool
	// usesOfNoData counts them, so that a condition can be seen to test for data.
	usesOfNoData int
}

// scope is what an action can see.
type scope struct {
	dot       reflect.Type
	variables map[string]reflect.Type
	// certain means that every render runs it, and guarded that it runs only after a test for data.
	certain, guarded bool
}

// fields checks t, whose dot has that type. A define can be given anything.
func (c *checker) fields(t *Template, own text.FuncMap, dot reflect.Type) {
	f := &fieldChecker{checker: c, t: t, own: own, assigned: map[string]bool{}}
	for node := range nodes[parse.Node](t) {
		called := ""
		switch n := node.(type) {
		case *parse.PipeNode:
			for _, v := range n.Decl {
				f.assigned[v.Ident[0]] = f.assigned[v.Ident[0]] || n.IsAssign
			}
		case *parse.TemplateNode:
			called = n.Name
		case *parse.StringNode:
			called = path.Base(n.Text)
		}
		if called == t.root.Name() { // it may call itself with other data
			dot = nil
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t.trees)) {
		s := scope{variables: map[string]reflect.Type{}}
		if name == t.root.Name() {
			s.dot, s.variables["$"], s.certain = dot, dot, true
		}
		f.list(t.trees[name].Root, s)
	}
}

func (f *fieldChecker) list(list *parse.ListNode, s scope) {
	if list == nil {
		return
	}
	s.variables = maps.Clone(s.variables)
	for _, node := range list.Nodes {
		switch n := node.(type) {
		case *parse.ActionNode:
			// Only printing a field of no data fails. A function such as default can take one.
			inner := s
			inner.certain = s.certain && len(n.Pipe.Decl) == 0 && len(n.Pipe.Cmds) == 1 && callee(n.Pipe.Cmds[0]) == "" && n.Pipe.Cmds[0].Args[0].Type() != parse.NodePipe
			f.pipe(n.Pipe, inner)
		case *parse.TemplateNode:
			if inner := s; n.Pipe != nil {
				inner.certain = false
				f.pipe(n.Pipe, inner)
			}
		case *parse.IfNode, *parse.RangeNode, *parse.WithNode:
			f.branch(branch(n), s)
		}
	}
}

func (f *fieldChecker) branch(b *parse.BranchNode, s scope) {
	s.variables, s.certain = maps.Clone(s.variables), false
	before := f.usesOfNoData
	value := f.pipe(b.Pipe, s)
	s.guarded = s.guarded || f.usesOfNoData > before
	f.list(b.ElseList, s)
	switch b.NodeType {
	case parse.NodeWith:
		s.dot = value
	case parse.NodeRange:
		s.dot = element(value)
		for i, v := range b.Pipe.Decl {
			if s.variables[v.Ident[0]] = nil; i == len(b.Pipe.Decl)-1 {
				s.variables[v.Ident[0]] = s.dot
			}
		}
	}
	f.list(b.List, s)
}

// pipe returns the type of p, and declares its variables in s.
func (f *fieldChecker) pipe(p *parse.PipeNode, s scope) (result reflect.Type) {
	for _, cmd := range p.Cmds {
		var args []reflect.Type
		for _, arg := range cmd.Args[1:] {
			args = append(args, f.operand(arg, s))
		}
		if name := callee(cmd); name == "" {
			result = f.operand(cmd.Args[0], s)
		} else if cmd == p.Cmds[0] {
			result = f.result(name, args)
		} else {
			result = f.result(name, append(args, result))
		}
	}
	for _, v := range p.Decl {
		s.variables[v.Ident[0]] = result
	}
	return result
}

func (f *fieldChecker) operand(node parse.Node, s scope) reflect.Type {
	switch n := node.(type) {
	case *parse.StringNode:
		return reflect.TypeFor[string]()
	case *parse.IdentifierNode:
		return f.result(n.Ident, nil)
	case *parse.PipeNode:
		return f.pipe(n, s)
	case *parse.DotNode:
		return f.chain(s.dot, nil, n.Pos, s)
	case *parse.ChainNode:
		return f.chain(f.operand(n.Node, s), n.Field, n.Pos, s)
	case *parse.FieldNode:
		pos := n.Pos
		if len(n.Ident) > 1 { // the parser places a chain at its second name
			pos -= parse.Pos(len(n.Ident[0]) + 1)
		}
		return f.chain(s.dot, n.Ident, pos, s)
	case *parse.VariableNode:
		if !f.assigned[n.Ident[0]] {
			return f.chain(s.variables[n.Ident[0]], n.Ident[1:], n.Pos, s)
		}
	}
	return nil
}

// result returns the type that a function gives.
func (f *fieldChecker) result(name string, args []reflect.Type) reflect.Type {
	function := f.own[name]
	if function == nil && !isBuiltin(name) {
		function = sprigTable()[strings.TrimPrefix(name, sprigPrefix)]
	}
	switch {
	case name == "index" && len(args) == 2, (name == "first" || name == "last") && len(args) == 1:
		return element(args[0])
	case (name == "slice" || name == "reverse") && len(args) > 0 && element(args[0]) != nil:
		return args[0]
	case function == nil:
		return nil
	}
	return known(reflect.TypeOf(function).Out(0))
}

// chain returns the type of the fields of value, the first of which stands at pos.
func (f *fieldChecker) chain(value reflect.Type, names []string, pos parse.Pos, s scope) reflect.Type {
	if value == reflect.TypeFor[noData]() {
		if f.usesOfNoData++; len(names) == 0 {
			return value
		}
		if !s.guarded {
			f.report(s.certain, f.t, pos, fault{
				fmt.Sprintf("there is no field .%s, since the dot is empty here", names[0]),
				"read a key with getv; the dot has a value only with for_each, and inside range and with",
			})
		}
		return nil
	}
	for _, name := range names {
		if value == nil || value.Kind() == reflect.Map {
			return nil
		}
		all := members(value)
		next, exists := all[name]
		if !exists {
			f.report(true, f.t, pos, missingField(value, name, slices.Sorted(maps.Keys(all))))
		}
		value, pos = next, pos+parse.Pos(len(name)+1)
	}
	return value
}

// members returns the fields and methods that a template can name, with the types that they give.
func members(of reflect.Type) map[string]reflect.Type {
	if of.Kind() == reflect.Pointer {
		of = of.Elem()
	}
	all := map[string]reflect.Type{}
	if of.Kind() == reflect.Struct {
		for _, field := range reflect.VisibleFields(of) {
			if field.IsExported() {
				all[field.Name] = known(field.Type)
			}
		}
	}
	for method := range reflect.PointerTo(of).Methods() {
		if method.Type.NumOut() > 0 {
			all[method.Name] = known(method.Type.Out(0))
		}
	}
	return all
}

func known(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Interface || t == reflect.TypeFor[reflect.Value]() {
		return nil
	}
	return t
}

func element(list reflect.Type) reflect.Type {
	if list == nil || list.Kind() != reflect.Slice {
		return nil
	}
	return known(list.Elem())
}

func missingField(of reflect.Type, name string, names []string) fault {
	const mostListed = 8
	what, fix := "this value", seeReference
	if len(names) > 0 && len(names) <= mostListed {
		fix = "it has ." + strings.Join(names, ", .")
	}
	switch of.Kind() {
	case reflect.String:
		what, fix = "text", "use the text itself, as in . or $name, or decode it with json first"
	case reflect.Slice:
		what, fix = "a list", "range over it, or take one item with index"
	}
	if near := suggest.Nearest(name, names); near != "" {
		fix = "did you mean ." + near + "?"
	}
	return fault{fmt.Sprintf("%s has no field .%s", what, name), fix}
}
