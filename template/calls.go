package template

import (
	"fmt"
	"math"
	"reflect"
	"strings"
	text "text/template"
	"text/template/parse"
)

// call is what the source tells of one use of a function. The zero value fits a bare name used as an argument.
type call struct {
	args    int               // counting one that is piped in
	first   *parse.StringNode // the first argument, if it is a literal
	certain bool              // every render of the file makes this call
}

// calls describes each function that starts a command in t.
func (t *Template) calls() map[parse.Node]call {
	calls := map[parse.Node]call{}
	for pipe := range nodes[*parse.PipeNode](t) {
		for i, cmd := range pipe.Cmds {
			c := call{args: len(cmd.Args) - 1 + min(i, 1)}
			if len(cmd.Args) > 1 {
				c.first, _ = cmd.Args[1].(*parse.StringNode)
			} else if i > 0 {
				c.first, _ = pipe.Cmds[i-1].Args[0].(*parse.StringNode)
			}
			calls[cmd.Args[0]] = c
		}
	}
	mark := func(under parse.Node, certain bool) {
		walk(under, func(node parse.Node) {
			if c, ok := calls[node]; ok {
				c.certain = certain
				calls[node] = c
			}
		})
	}
	for _, node := range t.trees[t.root.Name()].Root.Nodes {
		if branch(node) == nil {
			mark(node, true)
		}
	}
	for cmd := range nodes[*parse.CommandNode](t) {
		if name := callee(cmd); name == "and" || name == "or" { // they stop at the argument that decides
			for _, arg := range cmd.Args[min(2, len(cmd.Args)):] {
				mark(arg, false)
			}
		}
	}
	return calls
}

// arity returns how many arguments the function of that name takes, if there is one.
func arity(own text.FuncMap, name string) (least, most int, known bool) {
	switch name {
	case "len", "not":
		return 1, 1, true
	case "eq":
		return 2, math.MaxInt, true
	case "and", "or", "call", "index":
		return 1, math.MaxInt, true
	case "slice":
		return 1, 4, true
	case "include":
		return 1, 2, true
	}
	f := own[name]
	if f == nil {
		f = sprigTable()[strings.TrimPrefix(name, sprigPrefix)]
	}
	if f == nil {
		return 0, 0, false
	}
	signature := reflect.TypeOf(f)
	if signature.IsVariadic() {
		return signature.NumIn() - 1, math.MaxInt, true
	}
	return signature.NumIn(), signature.NumIn(), true
}

func wrongCount(own text.FuncMap, name string, got int) fault {
	least, most, _ := arity(own, name)
	want := fmt.Sprint(least)
	if most == math.MaxInt {
		want = "at least " + want
	} else if most > least {
		want += fmt.Sprintf(" to %d", most)
	}
	f := fault{fmt.Sprintf("wrong number of args for %s: want %s got %d", name, want, got), "put each inner call in parentheses, and " + seeReference}
	if least, most, clashes := arity(nil, sprigPrefix+name); clashes && least <= got && got <= most {
		f.fix = "for Sprig's function of this name, write " + sprigPrefix + name
	}
	return f
}

func lookupKind(function string) (argKind, bool) {
	switch function {
	case "exists", "get", "getv", "cget", "cgetv":
		return aKey, true
	case "gets", "getvs", "cgets", "cgetvs":
		return aPattern, true
	case "ls", "lsdir", "tree":
		return aFolder, true
	}
	return 0, false
}

// isVolatile reports whether a function gives another result for the same arguments.
func isVolatile(function string) bool {
	switch strings.TrimPrefix(function, sprigPrefix) {
	case "datetime", "now", "ago", "uuidv4", "shuffle", "bcrypt", "htpasswd", "encryptAES",
		"randAlpha", "randAlphaNum", "randAscii", "randNumeric", "randBytes", "randInt",
		"genPrivateKey", "genCA", "genCAWithKey", "genSelfSignedCert", "genSelfSignedCertWithKey",
		"genSignedCert", "genSignedCertWithKey":
		return true
	}
	return false
}
