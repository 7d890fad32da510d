package template

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	text "text/template"

	"github.com/Masterminds/sprig/v3"
)

// sprigPrefix reaches Sprig's function where confd has another of the same name.
const sprigPrefix = "sprig_"

// sprigTable is built when a template first names a function that is not confd's, and never changes.
var sprigTable = sync.OnceValue(func() text.FuncMap {
	table := sprig.TxtFuncMap()
	table["keys"], table["values"] = sortedKeys, sortedValues
	// These hide their errors.
	table["regexMatch"], table["toPrettyJson"] = table["mustRegexMatch"], table["mustToPrettyJson"]
	replaceTextFuncs(table)
	toStrings := table["toStrings"].(func(any) []string)
	table["sortAlpha"] = func(list any) []string { // Sprig's reorders the list that it is given
		sorted := slices.Clone(toStrings(list))
		slices.Sort(sorted)
		return sorted
	}
	return table
})

// sprigFunc returns Sprig's function of that name, held to t's limits, or nil.
func (t *Template) sprigFunc(name string) any {
	name = strings.TrimPrefix(name, sprigPrefix)
	switch name {
	case "fail":
		return t.fail
	case "getHostByName":
		return t.hostByName
	case "set":
		return t.set
	case "uniq", "mustUniq":
		return t.uniq
	case "mustFromJson":
		return t.fromJSON
	}
	f := reflect.ValueOf(sprigTable()[name])
	if !f.IsValid() {
		return nil
	}
	call := f.Call
	if f.Type().IsVariadic() {
		call = f.CallSlice
	}
	if rest, ok := strings.CutPrefix(name, "must"); ok { // mustUniq has the limits of uniq
		name = strings.ToLower(rest[:1]) + rest[1:]
	}
	// Most have no error to return, but text/template makes one of a panic.
	return reflect.MakeFunc(f.Type(), func(args []reflect.Value) []reflect.Value {
		if computes(name) {
			untype(args)
		}
		t.admit(name, args)
		if err := cmp.Or(checkTime(name, args), t.readyToPrint(name, args)); err != nil {
			panic(err)
		}
		if name == "merge" || name == "mergeOverwrite" {
			args[1] = reflect.ValueOf(cloneSources(args[1].Interface().([]map[string]any)))
		}
		var results []reflect.Value
		if isSlow(name) {
			t.stoppable(func() { results = call(args) })
		} else {
			results = call(args)
		}
		t.admitResult(results[0])
		return results
	}).Interface()
}

// readyToPrint treats the arguments that a function turns into text as print does.
func (t *Template) readyToPrint(name string, args []reflect.Value) error {
	switch name {
	case "toString", "toStrings", "sortAlpha", "join":
		last := &args[len(args)-1]
		if !last.IsNil() {
			*last = reflect.ValueOf(t.inFull(last.Interface()))
		} else if name == "toString" { // the others take it for an empty list
			return noValue{}
		}
	case "quote", "squote", "cat", "dict":
		values := args[0].Interface().([]any)
		for i, value := range values {
			switch {
			case name == "dict" && i%2 == 1:
			case value == nil && name != "cat": // which is meant to skip it
				return noValue{i}
			default:
				values[i] = t.inFull(value)
			}
		}
	}
	return nil
}

func (t *Template) fail(message string) (string, error) {
	return "", fault{t.ownMessage(message), "fix the keys or the condition that triggered this call"}
}

// hostByName gives the first address, where Sprig's picks one at random and has no deadline.
func (t *Template) hostByName(host string) (string, error) {
	found, err := t.lookupIP("ip", host)
	switch {
	case err != nil:
		return "", err
	case len(found) == 0:
		return "", fault{"DNS returned no address", "check the name, or use lookupIP, which gives an empty list"}
	}
	return found[0], nil
}

// set refuses to put a map inside itself, since even the error of eq would print it without end.
func (t *Template) set(m map[string]any, name string, value any) (map[string]any, error) {
	if m == nil {
		return nil, fault{"the map is missing", "make one with dict"}
	}
	m[name] = value
	t.weigh(value)
	t.take(entrySize)
	return m, nil
}

// cloneSources keeps a merge from sharing maps with its sources, which could put one inside itself.
func cloneSources(sources []map[string]any) []map[string]any {
	clones := make([]map[string]any, len(sources))
	for i, source := range sources {
		clones[i] = withLeaves(source, func(leaf any) any { return leaf }).(map[string]any)
	}
	return clones
}

// uniq replaces Sprig's, which compares every pair even of texts and integers, and cannot be stopped.
func (t *Template) uniq(list any) ([]any, error) {
	v := reflect.ValueOf(list)
	if v.Kind() != reflect.Slice {
		return nil, fault{"the value is not a list", "make one with list or splitList"}
	}
	t.weigh(list)
	seen, unique := map[any]bool{}, []any{}
	for i := range v.Len() {
		t.take(entrySize)
		switch item := v.Index(i).Interface(); item.(type) {
		case string, int, int64:
			if !seen[item] {
				seen[item], unique = true, append(unique, item)
			}
		default:
			if !slices.ContainsFunc(unique, func(other any) bool { return reflect.DeepEqual(item, other) }) {
				unique = append(unique, item)
			}
		}
	}
	return unique, nil
}

// sortedKeys and sortedValues replace Sprig's, whose order differs on every call.
func sortedKeys(dicts ...map[string]any) []string {
	names := []string{}
	for _, dict := range dicts {
		names = append(names, slices.Sorted(maps.Keys(dict))...)
	}
	return names
}

func sortedValues(dict map[string]any) []any {
	values := make([]any, 0, len(dict))
	for _, name := range sortedKeys(dict) {
		values = append(values, dict[name])
	}
	return values
}
