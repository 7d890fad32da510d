package template

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"text/template/parse"
)

// clash is a call that may be written for a function of the same name in Sprig, abtreece/confd
// or consul-template, and whose arguments fit both, so that no other check would see it.
type clash struct {
	pos parse.Pos
	fault
	// certain makes it an error. Otherwise the call keeps its meaning, with a hint.
	certain bool
}

// secondArgument names what the functions that take the text first, where Sprig's take it last, take after it.
var secondArgument = map[string]string{"contains": "PART", "split": "SEP", "trimSuffix": "SUFFIX"}

// regexReplacers take REGEX TEXT NEW, where consul-template's regexReplaceAll takes REGEX NEW TEXT.
var regexReplacers = []string{"regexReplaceAll", "regexReplaceAllLiteral", "mustRegexReplaceAll", "mustRegexReplaceAllLiteral"}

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
			"it returns SettingName, as in Sprig, but abtreece/confd returns settingName",
			"add | untitle for that, or write sprig_camelcase to keep this",
		}, false
	}
	if slices.Contains(regexReplacers, name) && len(args) == 3 {
		return replacementClash(name, args, piped)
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
			"the text comes last, as in Sprig, but abtreece/confd takes it first",
			"write TEXT | trimPrefix PREFIX, or sprig_trimPrefix PREFIX TEXT",
		}, lastLiteral && !firstLiteral
	case second == "":
	case piped && (firstLiteral || !lastLiteral):
		return fault{"the text comes first, so the piped value is used as " + second, respelling(name, second)}, firstLiteral
	case !piped && firstLiteral && !lastLiteral && name != "contains": // a fixed text may well be searched
		return fault{"the text comes first, but Sprig takes it last", respelling(name, second)}, false
	}
	return fault{}, false
}

// replacementClash finds a call of one of regexReplacers whose last argument seems to be the text.
func replacementClash(name string, args []parse.Node, piped bool) (f fault, certain bool) {
	text, textLiteral := args[1].(*parse.StringNode)
	if args[2].Type() == parse.NodeString && (!piped || !textLiteral) {
		return fault{}, false
	}
	doubtful := piped
	if pattern, ok := args[0].(*parse.StringNode); ok && textLiteral {
		if re, err := regexp.Compile(pattern.Text); err == nil {
			// With no match the result is a constant. If all of the text matches, none of it is in the result.
			certain = !re.MatchString(text.Text)
			doubtful = doubtful || certain || re.ReplaceAllString(text.Text, "") == ""
		}
	}
	if !doubtful {
		return fault{}, false
	}
	last := "the last argument"
	if piped {
		last = "the piped value"
	}
	return fault{last + " is used as the replacement, not as the text to search", "write " + name + " REGEX TEXT NEW"}, certain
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
