package template

import (
	"maps"
	"slices"
	"strings"
	text "text/template"
	"text/template/parse"
)

// functions returns confd's own functions, as t may call them.
func (t *Template) functions() text.FuncMap {
	all := text.FuncMap{"include": t.include}
	for _, family := range []text.FuncMap{
		t.keyFuncs(), t.textFuncs(), t.dataFuncs(), t.formatFuncs(), t.numberFuncs(),
		t.listFuncs(), t.systemFuncs(), t.dnsFuncs(), t.pkiFuncs(), t.printFuncs(), t.compareFuncs(),
	} {
		maps.Copy(all, family)
	}
	if t.opts.Keyring != nil {
		maps.Copy(all, t.secretFuncs())
	}
	return all
}

// functionNames lists what a template can call, confd's own first.
func (t *Template) functionNames() []string {
	own := append(slices.Sorted(maps.Keys(t.functions())), builtins...)
	all := slices.Clone(own)
	for _, name := range slices.Sorted(maps.Keys(sprigTable())) {
		if slices.Contains(own, name) {
			name = sprigPrefix + name
		}
		all = append(all, name)
	}
	return all
}

// bind returns only the functions that t names, so that thousands of templates stay small.
func (t *Template) bind() (text.FuncMap, error) {
	own, used := t.functions(), text.FuncMap{}
	var unknown *parse.IdentifierNode
	for id := range nodes[*parse.IdentifierNode](t) {
		name := id.Ident
		if f := t.opts.Machine.function(strings.TrimPrefix(name, sprigPrefix)); f != nil {
			used[name] = f
		} else if f := own[name]; f != nil {
			used[name] = f
		} else if used[name] != nil || isBuiltin(name) {
			continue
		} else if f := t.sprigFunc(name); f != nil {
			used[name], t.decodes = f, true
		} else if unknown == nil || id.Pos < unknown.Pos {
			unknown = id
		}
	}
	if unknown != nil {
		return nil, t.errorAt(unknown.Pos, t.unknownFunction(unknown.Ident))
	}
	t.readsFiles = used["fileExists"] != nil || used["include"] != nil || used["getenvFile"] != nil
	t.readsEnv = used["getenv"] != nil || used["getenvFile"] != nil || used["env"] != nil || used["expandenv"] != nil
	for _, name := range []string{"json", "jsonArray", "fromJson", "fromYaml", "include"} {
		t.decodes = t.decodes || used[name] != nil
	}
	return used, nil
}
