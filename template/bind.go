package template

import (
	"maps"
	"slices"
	"sync"
	text "text/template"
	"text/template/parse"
)

// families make confd's own functions, as one template may call them. Include is apart, since it compiles.
func families() []func(*Template) text.FuncMap {
	return []func(*Template) text.FuncMap{
		(*Template).keyFuncs, (*Template).textFuncs, (*Template).dataFuncs, (*Template).formatFuncs, (*Template).numberFuncs,
		(*Template).listFuncs, (*Template).systemFuncs, (*Template).dnsFuncs, (*Template).keyringFuncs,
		(*Template).printFuncs, (*Template).compareFuncs,
	}
}

func (t *Template) keyringFuncs() text.FuncMap {
	if t.opts.Keyring == nil {
		return nil
	}
	return t.secretFuncs()
}

// familyOf spares a template the making of families that it does not use.
var familyOf = sync.OnceValue(func() map[string]int {
	index := make(map[string]int, 100)
	for i, family := range families() {
		for name := range family(&Template{opts: Options{Keyring: new(Keyring)}}) {
			index[name] = i
		}
	}
	return index
})

// functions returns all of confd's own functions.
func (t *Template) functions() text.FuncMap {
	all := text.FuncMap{"include": t.include}
	for _, family := range families() {
		maps.Copy(all, family(t))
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
	own, used := map[int]text.FuncMap{}, text.FuncMap{}
	var unknown *parse.IdentifierNode
	for id := range nodes[*parse.IdentifierNode](t) {
		name := id.Ident
		family, isOwn := familyOf()[name]
		if isOwn && own[family] == nil {
			own[family] = families()[family](t)
		}
		if f := own[family][name]; f != nil {
			used[name] = f
		} else if name == "include" {
			used[name] = t.include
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
	t.readsFiles = used["fileExists"] != nil || used["include"] != nil
	for _, name := range []string{"json", "jsonArray", "fromJson", "fromYaml", "include"} {
		t.decodes = t.decodes || used[name] != nil
	}
	return used, nil
}
