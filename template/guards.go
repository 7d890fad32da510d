package template

import (
	"reflect"
	"slices"
	text "text/template"
	"text/template/parse"
)

// Guards are functions added to a pipeline, to see what is about to be printed, compared or
// ranged over. They are bound after the template's own names, so it cannot call them.
const (
	printGuard   = "_print"
	rangeGuard   = "_range"
	compareGuard = "_compare"
)

var noValue = fault{"the value is missing, and strict mode does not allow <no value>", guardNil + ", or pipe it to default"}

// addGuards adds them under root, and to used, except where a function's type makes them needless.
func (t *Template) addGuards(root parse.Node, used text.FuncMap) {
	guard := func(pipe *parse.PipeNode, name string, f any, harmless ...reflect.Kind) {
		last := used[callee(pipe.Cmds[len(pipe.Cmds)-1])]
		if last != nil && slices.Contains(harmless, reflect.TypeOf(last).Out(0).Kind()) {
			return
		}
		used[name] = f
		pipe.Cmds = append(pipe.Cmds, command(parse.NewIdentifier(name).SetPos(pipe.Pos)))
	}
	walk(root, func(node parse.Node) {
		switch n := node.(type) {
		case *parse.RangeNode:
			guard(n.Pipe, rangeGuard, rangeable, reflect.Slice, reflect.Map)
		case *parse.PipeNode:
			if t.composes {
				t.guardComparisons(n, used)
			}
		case *parse.ActionNode:
			if len(n.Pipe.Decl) == 0 && (t.opts.Strict || t.composes) {
				guard(n.Pipe, printGuard, t.printable, reflect.String, reflect.Int, reflect.Bool)
			}
		}
	})
}

// guardComparisons weighs what eq and ne are given, since they print a list or map that they cannot compare.
func (t *Template) guardComparisons(pipe *parse.PipeNode, used text.FuncMap) {
	for i, cmd := range slices.Backward(pipe.Cmds) {
		if name := callee(cmd); name != "eq" && name != "ne" {
			continue
		}
		used[compareGuard] = func(value any) (any, error) { return value, t.weigh(value) }
		guard := command(parse.NewIdentifier(compareGuard).SetPos(cmd.Pos))
		for j, arg := range cmd.Args {
			switch arg.(type) {
			case *parse.VariableNode, *parse.FieldNode, *parse.DotNode, *parse.ChainNode, *parse.PipeNode:
				cmd.Args[j] = &parse.PipeNode{NodeType: parse.NodePipe, Pos: arg.Position(), Cmds: []*parse.CommandNode{command(arg), guard}}
			}
		}
		if i > 0 {
			pipe.Cmds = slices.Insert(pipe.Cmds, i, guard)
		}
	}
}

func command(word parse.Node) *parse.CommandNode {
	return &parse.CommandNode{NodeType: parse.NodeCommand, Pos: word.Position(), Args: []parse.Node{word}}
}

func rangeable(value any) (any, error) {
	if v := reflect.ValueOf(value); v.CanInt() && v.Int() > maxItems || v.CanUint() && v.Uint() > maxItems {
		return nil, fault{"the range is longer than the limit of 10 million items", "use a smaller number"}
	}
	return value, nil
}

func (t *Template) printable(value any) (any, error) {
	if _, ok := value.(string); ok {
		return value, nil
	}
	if value == nil && t.opts.Strict {
		return nil, noValue
	}
	return value, t.weigh(value)
}
