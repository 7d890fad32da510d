package template

import (
	"slices"
	"text/template/parse"
)

// noValue is the error of a function that would print a missing field or a null, as its argument arg.
type noValue struct{ arg int }

func (noValue) Error() string { return "an argument has no value" }

// noValueFault names the argument by its source. The call to function is at pos.
func (t *Template) noValueFault(function string, pos parse.Pos, arg int) fault {
	var subject parse.Node
	for pipe := range nodes[*parse.PipeNode](t) {
		for i, cmd := range pipe.Cmds {
			switch {
			case cmd.Pos != pos || callee(cmd) != function:
			case arg+1 < len(cmd.Args):
				subject = cmd.Args[arg+1]
			default:
				subject = &parse.PipeNode{Cmds: pipe.Cmds[:i]}
			}
		}
	}
	name := "an argument"
	if subject != nil {
		name = subject.String() + t.origin(subject.String())
	}
	return fault{name + " has no value, because it is missing or null", `correct the name, or add | default ""`}
}

// origin words what a variable is set to, if the template sets it in only one place.
func (t *Template) origin(variable string) string {
	var sources []*parse.PipeNode
	for pipe := range nodes[*parse.PipeNode](t) {
		if slices.ContainsFunc(pipe.Decl, func(v *parse.VariableNode) bool { return v.Ident[0] == variable }) {
			sources = append(sources, pipe)
		}
	}
	if len(sources) != 1 {
		return ""
	}
	cmds := slices.DeleteFunc(slices.Clone(sources[0].Cmds), func(cmd *parse.CommandNode) bool { return callee(cmd) == rangeGuard })
	return " (from " + (&parse.PipeNode{Cmds: cmds}).String() + ")"
}
