package resource

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"

	"github.com/confd/confd/memkv"
	"github.com/confd/confd/template"
)

// edition is one version of a template and of the partials that it has used. The
// files of a for_each resource share it.
type edition struct {
	source []byte
	opts   template.Options
	tmpl   *template.Template
	err    error // why there is no tmpl

	rendering sync.Mutex
	partials  sync.Map // of []byte, by name
}

// draft is a member's last render of an edition.
type draft struct {
	*edition
	rendered bool
	content  []byte
	// secret says that the template has been given a secret.
	secret bool
	// A child knows the paths that it has read, and any other member its keys.
	keys  memkv.Snapshot
	reads []string
}

func (m *member) templatePath() string { return filepath.Join(m.env.templates(), m.src) }

// edited reports whether one of u's templates has changed since its output was last accepted.
func (u *unit) edited() bool {
	return slices.ContainsFunc(u.members, func(m *member) bool { return m.proven != nil && m.proven != m.latest })
}

// compile brings latest up to date with from or, if that is nil, with the disk.
func (m *member) compile(from sources) error {
	next := m.readTemplate(from)
	switch {
	case m.matches(m.latest, next, from):
	case m.matches(m.proven, next, from):
		m.latest = m.proven
	default:
		if m.latest = (&draft{edition: next}); next.err == nil {
			next.tmpl, next.err = template.Compile(m.templatePath(), next.source, next.opts)
		}
	}
	return m.latest.err
}

func (m *member) readTemplate(from sources) *edition {
	name := sourceName{name: m.src}
	if from[name].err != nil && m.proven == nil {
		from = nil // another resource may have just made it
	}
	found := from.get(m.env.templates(), name)
	if found.err != nil {
		return &edition{err: m.unreadable(m.env.templates(), found.err)}
	}
	return &edition{source: found.text, opts: m.env.Template}
}

func (s *spec) unreadable(templates string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s: the template %s does not exist; src is a path under %s", s.at("src"), filepath.Join(templates, s.src), templates)
	}
	return fmt.Errorf("%s: cannot read the template: %w", s.at("src"), err)
}

// matches reports whether d is of next, which has just been read, and of the partials as they are.
func (m *member) matches(d *draft, next *edition, from sources) bool {
	if d == nil || d.source == nil || next.source == nil {
		return d != nil && d.err != nil && next.err != nil && d.err.Error() == next.err.Error()
	}
	for name, text := range d.partials.Range {
		name := sourceName{name.(string), true}
		if _, loaded := from[name]; !loaded && from != nil {
			continue // it was first used after that load
		}
		if now := from.get(m.env.templates(), name); now.err != nil || !bytes.Equal(now.text, text.([]byte)) {
			return false
		}
	}
	return d.opts == next.opts && bytes.Equal(d.source, next.source)
}

// includer gives e's partials. One that has been read stays as it was, for as long as e may stand in.
func (m *member) includer(e *edition, from sources) func(string) (string, []byte, error) {
	return func(name string) (string, []byte, error) {
		file := filepath.Join(m.env.templates(), name)
		if text, ok := e.partials.Load(name); ok {
			return file, text.([]byte), nil
		}
		m.env.partials.LoadOrStore(name, false) // before the read, so that no later edit is missed
		found := from.get(m.env.templates(), sourceName{name, true})
		if found.err == nil {
			m.env.partials.Store(name, true)
			e.partials.Store(name, found.text)
		}
		return file, found.text, found.err
	}
}

// render sets content to what d gives for the i-th keys of j. Unless forced, it does not run
// a template again for the same keys: one that tells the time would cause a reload.
func (m *member) render(ctx context.Context, d *draft, j job, i int, force bool) (err error) {
	if err := cmp.Or(d.err, heldBy(j.readings[i])); err != nil {
		return err
	}
	keys := j.readings[i].Keys
	if force || !d.rendered || j.child == nil && d.keys != keys && len(d.keys.Diff(keys)) > 0 {
		d.rendered = false
		in := template.Input{Keys: keys, Roots: m.scope.Keys, Include: m.includer(d.edition, j.sources), Hint: func(hint string) { m.env.Log.Warn(hint) }}
		d.secret, in.Value = false, func(p memkv.Pair, decrypted bool) {
			if d.secret = d.secret || decrypted || j.readings[i].Secret(p.Key); decrypted {
				m.env.secrets.decrypt(m.name, p)
			}
		}
		if j.child != nil {
			d.reads = nil
			in.Data, in.Read = j.child.item, func(path string) { d.reads = j.child.noteRead(d.reads, path) }
		} else if err := m.checkRequired(keys); err != nil {
			return err
		}
		d.rendering.Lock()
		d.content, err = d.tmpl.Render(ctx, in)
		d.rendering.Unlock()
		if err != nil {
			return err
		}
	}
	if d.rendered, m.content, m.secret = true, d.content, d.secret; j.child == nil {
		d.keys = keys
	}
	return nil
}
