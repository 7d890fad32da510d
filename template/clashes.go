package template

import (
	"cmp"
	"fmt"
	"slices"
	"text/template/parse"
)

// clash is a call that may be written for a function of the same name in Sprig or
// in abtreece/confd, and whose arguments fit both, so that no other check would see it.
type clash struct {
	pos parse.Pos
	fault
	// certain makes it an error. Otherwise the call keeps its meaning, with a hint.
	certain bool
}

// secondArgument names what the functions that take the text first, where Sprig's take it last, take after it.
var secondArgument = map[string]string{"contains": "PART", "split": "SEP", "trimSuffix": "SUFFIX"}

// clashes returns those of t, in the order of the source.
func (t *Template) clashes() []clash {
	var found []clash
	for pipe := range nodes[*parse.PipeNode](t) {
		for i, cmd := range pipe.Cmds {
			if f, certain := clashAt(pipe.Cmds, i); f != (fault{}) {
				found = append(found, clash{cmd.Pos, fault{callee(cmd) + ": " + f.cause, f.fix}, certain})
			}
		}
	}
	slices.SortFunc(found, func(a, b clash) int { return cmp.Compare(a.pos, b.pos) })
	return found
}

func clashAt(cmds []*parse.CommandNode, i int) (f fault, certain bool) {
	name, args, piped := callee(cmds[i]), slices.Clone(cmds[i].Args[1:]), i > 0
	if piped {
		args = append(args, cmds[i-1].Args[0])
	}
	if name == "camelcase" && (i+1 == len(cmds) || callee(cmds[i+1]) != "untitle") {
		return fault{
			"it gives SettingName, as in Sprig, where abtreece/confd gives settingName",
			"add | untitle for that, or write sprig_camelcase to keep this",
		}, false
	}
	if len(args) != 2 {
		return fault{}, false
	}
	// The text comes from the store, and the separator or affix is as a rule written out.
	firstLiteral, lastLiteral := args[0].Type() == parse.NodeString, args[1].Type() == parse.NodeString
	second := secondArgument[name]
	switch {
	case name == "trimPrefix" && (lastLiteral && !firstLiteral || !piped && lastLiteral == firstLiteral):
		return fault{
			"the text comes last, as in Sprig, where abtreece/confd takes it first",
			"write TEXT | trimPrefix PREFIX, or sprig_trimPrefix PREFIX TEXT",
		}, lastLiteral && !firstLiteral
	case second == "":
	case piped && (firstLiteral || !lastLiteral):
		return fault{"the text comes first, so what is piped in is taken for " + second, respelling(name, second)}, firstLiteral
	case !piped && firstLiteral && !lastLiteral && name != "contains": // a fixed text may well be searched
		return fault{"the text comes first, where Sprig takes it last", respelling(name, second)}, false
	}
	return fault{}, false
}

func respelling(name, second string) string {
	sprig := sprigPrefix + name
	if name == "split" { // Sprig's gives a map
		sprig = "splitList"
	}
	return fmt.Sprintf("write %s TEXT %s, or TEXT | %s %[2]s", name, second, sprig)
}

// noteClashes fails for the first certain clash, and keeps the others for tellClashes.
func (t *Template) noteClashes() error {
	for _, c := range t.clashes() {
		err := t.errorAt(c.pos, c.fault)
		if c.certain {
			return err
		}
		if len(t.hints.untold) < maxHints {
			t.hints.untold = append(t.hints.untold, err.Error())
		}
	}
	return nil
}

func (t *Template) tellClashes() {
	if t.run.Hint == nil {
		return
	}
	for _, message := range t.hints.untold {
		t.run.Hint(message)
	}
	t.hints.untold = nil
}
