package template

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"text/template/parse"
)

const (
	maxIncludes = 100
	// maxPartials bounds the compiled partials that a template keeps between renders.
	maxPartials = 1000
	bom         = "\ufeff"
)

// caller is an include that is under way.
type caller struct {
	t   *Template
	pos parse.Pos
}

// include returns the output of a define or a partial. An error in there ends the render on the spot.
func (t *Template) include(name string, data ...any) (string, error) {
	r := t.run
	if len(data) > 1 {
		return "", fault{"it takes a name and at most one value", "pass several with dict"}
	}
	if len(r.callers) >= maxIncludes {
		return "", fault{"includes are nested past the limit of 100 levels", "give the recursion a condition that ends it"}
	}
	owner, body := t.definer(name), name
	if owner == nil {
		var err error
		if owner, err = t.partial(name); err != nil {
			return "", err
		}
		body = owner.root.Name()
	}
	out, held, at := r.out, r.held, r.at
	r.callers = append(r.callers, caller{t, at})
	r.out, r.at = buffer{}, 0
	owner.execute(owner.root.Lookup(body), append(data, nil)[0])
	result, size := r.out, r.held-held
	r.out, r.held, r.at, r.callers = out, held, at, r.callers[:len(r.callers)-1]
	t.takeText(float64(size))
	return string(result.bytes()), nil
}

// lineage yields t and the templates that include it, innermost first.
func (t *Template) lineage() iter.Seq[*Template] {
	return func(yield func(*Template) bool) {
		if !yield(t) {
			return
		}
		for _, c := range slices.Backward(t.run.callers) {
			if !yield(c.t) {
				return
			}
		}
	}
}

// definer returns the template that has a {{define}} of name, or nil. A file's own name is not one.
func (t *Template) definer(name string) *Template {
	for owner := range t.lineage() {
		if owner.trees[name] != nil && name != owner.root.Name() {
			return owner
		}
	}
	return nil
}

// literals yields the strings written in t and in the templates that include it.
func (t *Template) literals() iter.Seq[string] {
	return func(yield func(string) bool) {
		for owner := range t.lineage() {
			for literal := range nodes[*parse.StringNode](owner) {
				if !yield(literal.Text) {
					return
				}
			}
		}
	}
}

func (t *Template) isLiteral(s string) bool {
	for literal := range t.literals() {
		if literal == s {
			return true
		}
	}
	return false
}

// partial returns the partial of that name, which is compiled anew only if its bytes have changed.
func (t *Template) partial(name string) (*Template, error) {
	r, clean := t.run, path.Clean(name)
	if p := r.included[clean]; p != nil {
		return p, nil
	}
	file, source, err := t.readPartial(name)
	if err != nil {
		return nil, err
	}
	p := r.top.partials[clean]
	if p == nil || p.file != file || p.source != string(source) {
		p = t.compilePartial(file, source)
		if r.top.partials == nil || len(r.top.partials) >= maxPartials {
			r.top.partials = map[string]*Template{}
		}
		r.top.partials[clean] = p
	}
	if r.included == nil {
		r.included = map[string]*Template{}
	}
	p.run, r.included[clean] = r, p
	return p, nil
}

func (t *Template) compilePartial(file string, source []byte) *Template {
	r, p := t.run, newTemplate(file, string(source), t.opts)
	p.run, p.resolver, p.maxBytes, p.decodes = r, t.resolver, t.maxBytes, true
	r.callers = append(r.callers, caller{t, r.at})
	if err := p.compile(); err != nil {
		r.abort(err)
	}
	r.callers = r.callers[:len(r.callers)-1]
	return p
}

// readPartial asks for a partial, and drops its byte-order mark. Its error is a fault.
func (t *Template) readPartial(name string) (file string, source []byte, err error) {
	const giveAPath = "give a path inside the templates directory, or a name made with {{define}}"
	refuse := func(cause, fix string) (string, []byte, error) {
		return "", nil, fault{fmt.Sprintf("the partial %q %s", t.mask(name), cause), fix}
	}
	clean := path.Clean(name)
	switch {
	case clean == "." || strings.ContainsAny(name, "\\\x00"):
		return refuse("is not a file path with / between its directories", giveAPath)
	case !filepath.IsLocal(clean):
		return refuse("is outside the templates directory", giveAPath)
	case t.run.Include == nil:
		return refuse("cannot be read, as there is no templates directory", "make it with {{define}}")
	}
	file, source, err = t.run.Include(clean)
	switch {
	case err == nil:
		return file, bytes.TrimLeft(source, bom), nil
	case errors.Is(err, fs.ErrNotExist):
		return refuse("does not exist", giveAPath)
	case !t.isLiteral(name):
		return refuse("cannot be read", "check that it is a readable file inside the templates directory")
	}
	if cause, fix, ok := strings.Cut(err.Error(), "; "); ok {
		return refuse("cannot be read: "+cause, fix)
	}
	return refuse("cannot be read: "+err.Error(), giveAPath)
}

// includedFrom words the includes under way, innermost first, leaving out the middle of a long chain.
func (r *run) includedFrom() string {
	var places []string
	for i, c := range slices.Backward(r.callers) {
		if i == 0 || len(places) < 2 {
			places = append(places, c.t.place(c.pos))
		} else if i == 1 {
			places = append(places, "...")
		}
	}
	if places == nil {
		return ""
	}
	return " (included from " + strings.Join(places, ", from ") + ")"
}
