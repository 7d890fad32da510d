package template

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"
	text "text/template"
	"text/template/parse"
)

// Check reports all that can be seen to be wrong with a template, and with the partials that it
// names, without rendering it. It uses only in.Roots, in.Include and the type of in.Data. No roots means no keys.
func Check(file string, source []byte, opts Options, in Input) (errs, warnings []string) {
	c := runChecks(file, source, opts, in, cmp.Or(reflect.TypeOf(in.Data), reflect.TypeFor[noData]()))
	return c.errs, c.warnings
}

// runChecks checks fields only if it is given the type of the dot.
func runChecks(file string, source []byte, opts Options, in Input, dot reflect.Type) *checker {
	c := &checker{
		run:  &run{Input: Input{Roots: in.Roots, Include: in.Include}, roots: cleanRoots(in.Roots)},
		seen: map[string]bool{}, checksFields: dot != nil,
	}
	c.file(newTemplate(file, string(source), opts), true, dot)
	return c
}

type checker struct {
	run            *run
	seen           map[string]bool // files
	checksFields   bool
	loaded         []*Template
	errs, warnings []string
}

// file checks t. Certain means that every render runs it.
func (c *checker) file(t *Template, certain bool, dot reflect.Type) {
	if c.seen[t.file] {
		return
	}
	c.seen[t.file] = true
	t.run = c.run
	if err := t.load(); err != nil {
		c.errs = append(c.errs, err.Error())
		return
	}
	c.loaded = append(c.loaded, t)
	own, calls := t.functions(), t.calls()
	maps.Copy(own, t.secretFuncs())
	inOrder := slices.SortedFunc(nodes[parse.Node](t), func(a, b parse.Node) int { return cmp.Compare(a.Position(), b.Position()) })
	for _, node := range inOrder {
		switch n := node.(type) {
		case *parse.TemplateNode:
			if t.trees[n.Name] == nil {
				fix := nearest(n.Name, slices.Sorted(maps.Keys(t.trees)), "define it in this file with {{define}}, or read a file with include")
				c.report(true, t, n.Pos, fault{fmt.Sprintf("template %q not defined", n.Name), fix})
			}
		case *parse.IdentifierNode:
			call := calls[n]
			call.certain = call.certain && certain
			c.function(t, own, n, call)
		}
	}
	if c.checksFields {
		c.fields(t, own, dot)
	}
	for _, found := range t.clashes() {
		c.report(found.certain, t, found.pos, found.fault)
	}
}

func (c *checker) report(isError bool, t *Template, pos parse.Pos, f fault) {
	if message := t.errorAt(pos, f).Error(); isError {
		c.errs = append(c.errs, message)
	} else {
		c.warnings = append(c.warnings, message)
	}
}

func (c *checker) function(t *Template, own text.FuncMap, id *parse.IdentifierNode, call call) {
	name := id.Ident
	least, most, known := arity(own, name)
	switch {
	case !known:
		c.report(true, t, id.Pos, t.unknownFunction(name))
		return
	case call.args < least || call.args > most:
		c.report(true, t, id.Pos, wrongCount(own, name, call.args))
		return
	case isVolatile(name):
		c.report(false, t, id.Pos, fault{
			name + " returns a different result on every call, so the file can be rewritten and reloaded endlessly",
			"keep the value in the store, or use it only in a condition",
		})
	case t.opts.Keyring == nil && t.secretFuncs()[name] != nil:
		c.report(false, t, id.Pos, t.unknownFunction(name))
	}
	if call.first == nil {
		return
	}
	if kind, ok := lookupKind(name); ok {
		c.lookup(t, id, kind, call)
	} else if name == "include" {
		c.include(t, id.Pos, call)
	}
}

// lookup reports a literal look-up outside the roots. It is an error only if no render can succeed.
func (c *checker) lookup(t *Template, id *parse.IdentifierNode, kind argKind, call call) {
	arg := call.first.Text
	if !c.run.outside(kind, arg) {
		return
	}
	mustExist := kind == aKey && id.Ident != "exists" && call.args == 1
	// A store that matches by text, as etcd does, gives /apple for the root /app.
	mayArrive := slices.ContainsFunc(c.run.roots, func(root string) bool { return strings.HasPrefix(arg, root) })
	f := t.outsideFault(arg)
	c.report(call.certain && mustExist && !mayArrive, t, id.Pos, fault{id.Ident + ": " + f.cause, f.fix})
}

func (c *checker) include(t *Template, pos parse.Pos, call call) {
	name := call.first.Text
	if t.definer(name) != nil {
		return
	}
	file, source, err := t.readPartial(name)
	if f, failed := errors.AsType[fault](err); failed {
		c.report(true, t, pos, fault{"include: " + f.cause, f.fix})
	} else if len(c.run.callers) < maxIncludes {
		c.run.callers = append(c.run.callers, caller{t, pos})
		c.file(newTemplate(cmp.Or(file, path.Clean(name)), string(source), t.opts), call.certain, nil)
		c.run.callers = c.run.callers[:len(c.run.callers)-1]
	}
}
