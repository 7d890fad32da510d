package render

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/resource/internal/spec"
	"github.com/confd/confd/template"
)

const (
	// Limit is how long one render may take.
	Limit = time.Minute
	// A template does one render at a time. One that has waited this long for its turn
	// compiles a copy, so that a child that runs away holds up no other.
	turnWait   = time.Second
	mostCopies = 3
)

// edition is one version of a template and of the partials that it has used. The files of a for_each share it.
type edition struct {
	file   string
	source []byte
	opts   template.Options
	tmpl   *template.Template
	err    error // why there is no tmpl

	// idle has those of tmpl and its copies that are not rendering.
	idle     chan *template.Template
	copies   atomic.Int64
	partials sync.Map // of []byte, by name
	// overdue says that a render has hit the Limit. If it is an edit, the last good one then serves without that wait.
	overdue atomic.Bool
}

func readEdition(setup Setup, s *spec.Resource, again bool) *edition {
	e := &edition{opts: s.TemplateOptions(setup.Template), idle: make(chan *template.Template, 1+mostCopies)}
	e.file, e.source, e.err = setup.Templates.Of(s, again)
	return e
}

func (e *edition) compile() {
	if e.tmpl, e.err = template.Compile(e.file, e.source, e.opts); e.err == nil {
		e.idle <- e.tmpl
	}
}

// matches reports whether e is the same as next, which has just been read, and its partials as they are.
func (e *edition) matches(next *edition, templates *spec.Templates) bool {
	if e.source == nil || next.source == nil {
		return e.err != nil && next.err != nil && e.err.Error() == next.err.Error()
	}
	for name, text := range e.partials.Range {
		if templates.PartialEdited(name.(string), text.([]byte)) {
			return false
		}
	}
	return e.file == next.file && e.opts == next.opts && bytes.Equal(e.source, next.source)
}

// compile returns the templates that targets are to try first. With
// an error, those are the last good ones, if there are any.
func (r *Renderer) compile(setup Setup) (_ []*edition, err error) {
	var editions []*edition
	last := r.lastCompiled()
	if r.readings != nil && !sameInput(setup.Resources, r.setup.Resources) {
		r.good = nil
		for _, t := range r.targets {
			t.good = nil
			t.outdate()
		}
	}
	for i, s := range setup.Resources {
		e := readEdition(setup, s, r.good == nil)
		switch {
		case last != nil && last[i].matches(e, setup.Templates):
			e = last[i]
		case r.good != nil && r.good[i].matches(e, setup.Templates):
			e = r.good[i]
		case e.err == nil:
			e.compile()
		}
		if editions = append(editions, e); err == nil {
			err = e.err
		}
	}
	if r.compiled.Store(&editions); err != nil {
		return r.good, err
	}
	return editions, nil
}

func (r *Renderer) lastCompiled() []*edition {
	if editions := r.compiled.Load(); editions != nil {
		return *editions
	}
	return nil
}

// Edited reports whether setup has other templates than the last List. It does not wait for one.
func (r *Renderer) Edited(setup Setup) bool {
	for i, e := range r.lastCompiled() {
		if !e.matches(readEdition(setup, setup.Resources[i], false), setup.Templates) {
			return true
		}
	}
	return false
}

// sameInput reports whether the templates of a can stand in for those of b.
func sameInput(a, b []*spec.Resource) bool {
	return slices.EqualFunc(a, b, func(a, b *spec.Resource) bool {
		return a == b || a.Src == b.Src && a.Scope.Prefix == b.Scope.Prefix && slices.Equal(a.Scope.Keys, b.Scope.Keys) && (a.ForEach == nil) == (b.ForEach == nil) &&
			slices.EqualFunc(a.Scope.Sources, b.Scope.Sources, func(a, b backends.Source) bool {
				return a.Name == b.Name && a.Mount == b.Mount && a.Identity == b.Identity
			})
	})
}

// ReadsFiles reports whether a render may depend on what other resources write.
func (r *Renderer) ReadsFiles(setup Setup) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	editions, err := r.compile(setup)
	return err != nil || slices.ContainsFunc(editions, func(e *edition) bool { return e.tmpl.ReadsFiles() })
}

// Forgive has a template that was too slow tried again.
func (r *Renderer) Forgive() {
	for _, e := range r.lastCompiled() {
		e.overdue.Store(false)
	}
}

// include gives e's partials. One that has been read stays as it was, for as long as e may stand in.
func (e *edition) include(templates *spec.Templates) func(string) (string, []byte, error) {
	return func(name string) (string, []byte, error) {
		if text, ok := e.partials.Load(name); ok {
			return filepath.Join(templates.Dir, name), text.([]byte), nil
		}
		file, text, err := templates.Partial(name)
		if err == nil {
			e.partials.Store(name, text)
		}
		return file, text, err
	}
}

func (e *edition) tooSlow() error {
	return fmt.Errorf("%s: the render has taken longer than the limit of %s; look for a loop that does too much", e.file, Limit)
}

// borrow returns a template that no other render has, until it is sent to idle.
func (e *edition) borrow(ctx context.Context) (*template.Template, error) {
	for impatient := time.After(turnWait); ; {
		select {
		case tmpl := <-e.idle:
			return tmpl, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-impatient:
			if e.copies.Add(1) <= mostCopies {
				return template.Compile(e.file, e.source, e.opts)
			}
		}
	}
}

func (e *edition) render(ctx context.Context, in template.Input, isEdit bool) ([]byte, error) {
	tmpl, err := e.borrow(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { e.idle <- tmpl }()
	if isEdit && e.overdue.Load() {
		return nil, e.tooSlow()
	}
	limited, cancel := context.WithTimeout(ctx, Limit)
	defer cancel()
	content, err := tmpl.Render(limited, in)
	switch {
	case err == nil || limited.Err() == nil:
		return content, err
	case ctx.Err() != nil:
		return nil, ctx.Err()
	}
	e.overdue.Store(true)
	return nil, e.tooSlow()
}
