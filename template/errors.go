package template

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/template/parse"

	"github.com/confd/confd/internal/suggest"
)

// fault is an error made only of fixed words, template text and key names.
// The text of any other error from a function is withheld, as it may quote a value.
type fault struct{ cause, fix string }

func (f fault) Error() string { return f.cause + "; " + f.fix }

func unexplained(what string) fault {
	return fault{what + " failed, for a reason that may quote a value and is not shown", "check the arguments and their types"}
}

// oneLine escapes the line breaks that a raw string or a file name can bring into a message.
func oneLine(s string) string {
	return strings.NewReplacer("\n", `\n`, "\r", `\r`).Replace(s)
}

// placedError is an error that knows its place in a template, for Excerpt.
type placedError struct {
	message string
	source  string
	pos     int
}

func (e *placedError) Error() string { return e.message }

func (t *Template) errorAt(pos parse.Pos, f fault) error {
	return t.newError(t.place(pos), int(pos), f)
}

func (t *Template) newError(place string, pos int, f fault) error {
	if t.run != nil {
		f.cause += t.run.includedFrom()
	}
	return &placedError{oneLine(place + ": " + t.opts.Delimiters.respell(f.Error())), t.source, pos}
}

func isBuiltin(name string) bool { return slices.Contains(builtins, name) }

func (t *Template) unknownFunction(name string) fault {
	if _, ok := t.secretFuncs()[name]; ok {
		return fault{name + " needs a PGP keyring", "give one with -secret-keyring"}
	}
	if slices.Contains(consulTemplateFuncs, name) {
		return fault{fmt.Sprintf("function %q not defined", name), "it is a consul-template function, so see docs/from-consul-template.md"}
	}
	return fault{fmt.Sprintf("function %q not defined", name), nearest(name, t.functionNames(), seeReference)}
}

// nearest suggests the known name closest to typed, or else gives other advice.
func nearest(typed string, known []string, otherwise string) string {
	if name := suggest.Nearest(typed, known); name != "" {
		return fmt.Sprintf("did you mean %q?", name)
	}
	return otherwise
}

// parseError rewords "template: NAME:LINE: MESSAGE". The parser sees no values.
func (t *Template) parseError(err error) error {
	name := t.root.Name()
	line, message, _ := strings.Cut(strings.TrimPrefix(err.Error(), "template: "+name+":"), ": ")
	if cause, start, ok := strings.Cut(message, " started at "+name+":"); ok {
		message, line = strings.TrimSuffix(cause, " in action"), start
	}
	f, ok := reword(parseRules, message)
	switch right := t.opts.Delimiters.right(); {
	case ok:
		f.fix = strings.Replace(f.fix, rightDelimiter, right, 1)
	case strings.HasPrefix(message, "unexpected "+strconv.Quote(right[:1])):
		f = fault{message, "close the action with " + right}
	default:
		f = fault{message, "check the syntax of this action"}
	}
	number, _ := strconv.Atoi(line)
	return t.errorAt(parse.Pos(t.failedAction(number, err)), f)
}

// failedAction finds the action on line that err is about. The parser gives no column,
// but it fails alike on the source up to the end of that action.
func (t *Template) failedAction(line int, err error) int {
	start := t.lineStart(line)
	text, _, _ := strings.Cut(t.source[start:], "\n")
	if strings.HasSuffix(err.Error(), "unexpected EOF") {
		return len(strings.TrimRight(t.source, " \t\r\n"))
	}
	const maxTries = 20
	left, right := t.opts.Delimiters.left(), t.opts.Delimiters.right()
	for _, action := range strings.SplitAfterN(text, right, maxTries) {
		_, again := t.parse(t.source[:start+len(action)])
		if start += len(action); again != nil && again.Error() == err.Error() {
			if left == right { // the split has taken it off
				return max(t.lineStart(line), start-len(action)-len(left))
			}
			return start - len(action) + max(0, strings.Index(action, left))
		}
	}
	return start - len(text) + max(0, strings.LastIndex(text, left))
}

// lineStart returns the offset of a line, counted from 1.
func (t *Template) lineStart(line int) (offset int) {
	for text := range strings.Lines(t.source) {
		if line--; line <= 0 {
			break
		}
		offset += len(text)
	}
	return offset
}

// execError rewords an error from text/template, keeping only text that is known to be safe.
func (t *Template) execError(err error) error {
	node, message := t.failedNode(err.Error())
	if node == nil {
		return t.errorAt(t.run.at, unexplained("the template"))
	}
	if call, ok := strings.CutPrefix(message, "error calling "); ok {
		name, reason, _ := strings.Cut(call, ": ")
		if missing, ok := errors.AsType[noValue](err); ok {
			return t.errorAt(node.Position(), t.noValueFault(name, node.Position(), missing.arg))
		}
		return t.errorAt(node.Position(), callFault(name, reason, err))
	}
	f, ok := reword(execRules, message)
	if !ok {
		f = t.suffixFault(message)
	}
	if call, ok := node.(*parse.TemplateNode); ok {
		f.fix = nearest(call.Name, slices.Sorted(maps.Keys(t.trees)), f.fix)
	} else if spelling := t.prefixSpelling(node); spelling != "" {
		f.fix = "the operator comes first: write " + spelling
	} else if name := t.sprigNamesakeAt(node); name != "" {
		f.fix += fmt.Sprintf(" (this is confd's %s: Sprig's is %s%[1]s)", name, sprigPrefix)
	}
	return t.errorAt(node.Position(), f)
}

// suffixFault covers the messages that start with a name or a number from the template.
func (t *Template) suffixFault(message string) fault {
	switch word, rest, _ := strings.Cut(message, " "); {
	case !strings.Contains(t.source, word):
	case rest == "has arguments but cannot be invoked as function", rest == "is not a method but has arguments":
		return fault{message, wrapCall}
	case rest == "overflows int":
		return fault{message, "use a smaller number"}
	}
	return unexplained("this action")
}

// callFault explains why the function or method called name failed.
func callFault(name, reason string, err error) fault {
	f, ok := errors.AsType[fault](err)
	if ok && (name == printGuard || name == rangeGuard) {
		return f
	}
	if !ok && isBuiltin(name) {
		f, ok = reword(builtinRules, reason)
	}
	if !ok {
		return unexplained(name)
	}
	return fault{name + ": " + f.cause, f.fix}
}

// failedNode takes apart `template: NAME:LINE:BYTE: executing "TREE" at <NODE>: MESSAGE`.
// Both NODE and MESSAGE can hold any text, so NODE is matched against the tree, not searched for.
func (t *Template) failedNode(report string) (parse.Node, string) {
	var line, offset int
	report = strings.TrimPrefix(report, "template: "+t.root.Name()+":")
	if _, err := fmt.Sscanf(report, "%d:%d:", &line, &offset); err != nil {
		return nil, ""
	}
	offset += t.lineStart(line)
	_, report, _ = strings.Cut(report, ": executing ")
	tree, _ := strconv.QuotedPrefix(report)
	for node := range nodes[parse.Node](t) {
		if int(node.Position()) != offset {
			continue
		}
		if message, ok := strings.CutPrefix(report, tree+" at <"+node.String()+">: "); ok {
			return node, message
		}
	}
	return nil, ""
}

// prefixSpelling returns "ne (len $x) 0" if node is, or starts, "(len $x) ne 0".
func (t *Template) prefixSpelling(node parse.Node) string {
	for pipe := range nodes[*parse.PipeNode](t) {
		for _, cmd := range pipe.Cmds {
			if len(cmd.Args) < 3 || !slices.Contains([]parse.Node{pipe, cmd, cmd.Args[0]}, node) {
				continue
			}
			if cmd.Args[0].Type() != parse.NodeIdentifier && slices.Contains(operators, cmd.Args[1].String()) {
				swapped := parse.CommandNode{Args: slices.Clone(cmd.Args)}
				swapped.Args[0], swapped.Args[1] = cmd.Args[1], cmd.Args[0]
				return swapped.String()
			}
		}
	}
	return ""
}

// sprigNamesakeAt returns the function that node names or is an argument of, if Sprig has another of that name.
func (t *Template) sprigNamesakeAt(node parse.Node) string {
	for cmd := range nodes[*parse.CommandNode](t) {
		if name := callee(cmd); slices.Contains(cmd.Args, node) && t.functions()[name] != nil && sprigTable()[name] != nil {
			return name
		}
	}
	return ""
}

// reword applies the first rule that fits message.
func reword(rules []rule, message string) (fault, bool) {
	for _, r := range rules {
		if strings.HasPrefix(message, r.prefix) {
			return fault{cmp.Or(r.cause, message), r.fix}, true
		}
	}
	return fault{}, false
}
