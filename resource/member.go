package resource

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"github.com/confd/confd/internal/stage"
	"github.com/confd/confd/memkv"
	"github.com/confd/confd/template"
)

// member is a running resource. While it is being prepared it belongs to the
// goroutine that does so, and otherwise to its group.
type member struct {
	*spec
	env *env

	tmpl       *template.Template
	tmplSource []byte
	// content is the last render, if that worked. It repairs a dest that has drifted.
	content  []byte
	rendered bool
	warned   map[string]bool
}

func (m *member) templatePath() string { return filepath.Join(m.env.Confdir, "templates", m.src) }

// compile reads the template, and compiles it if it has changed.
func (m *member) compile() error {
	source, err := readInput(m.templatePath())
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s: the template %s does not exist; src is a path under %s",
			m.at("src"), m.templatePath(), filepath.Join(m.env.Confdir, "templates"))
	}
	if err != nil {
		return fmt.Errorf("%s: cannot read the template: %w", m.at("src"), err)
	}
	if m.tmpl == nil || !bytes.Equal(source, m.tmplSource) {
		m.tmplSource, m.rendered = source, false
		m.tmpl, err = template.Compile(m.templatePath(), source, m.env.Template)
	}
	return err
}

// render brings content up to date. With sameKeys, an unchanged template is not run again.
func (m *member) render(ctx context.Context, keys memkv.Snapshot, sameKeys bool) error {
	m.rendered = m.rendered && sameKeys
	if err := m.compile(); err != nil || m.rendered {
		return err
	}
	for _, pattern := range m.requiredKeys {
		if found, _ := keys.Glob(pattern); len(found) == 0 { // patterns were checked at load
			return fmt.Errorf("%s: no key matches %q of required_keys; %s", m.at("required_keys"), pattern, m.requiredHint(keys, pattern))
		}
	}
	content, err := m.tmpl.Render(ctx, template.Input{Keys: keys, Roots: m.scope.Keys, Hint: func(hint string) { m.env.Log.Warn(hint) }})
	m.content, m.rendered = content, err == nil
	return err
}

func (m *member) requiredHint(keys memkv.Snapshot, pattern string) string {
	if below, _ := keys.Glob(pattern + "/*"); len(below) > 0 {
		return fmt.Sprintf("for the keys inside that folder, write %q", pattern+"/*")
	}
	if rest, ok := strings.CutPrefix(pattern, path.Join("/", m.env.scope(m.spec).Prefix)+"/"); ok {
		return fmt.Sprintf("patterns leave out the prefix, so perhaps write %q", "/"+rest)
	}
	return "the file stays as it is until one does"
}

// stage writes content beside dest. It returns nil if dest needs no change.
func (m *member) stage() (*stage.File, error) {
	dest, err := stage.Compare(m.destPath, m.content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", m.at("dest"), err)
	}
	want := m.attrs(dest, m.warnOnce)
	inSync := dest.Same && dest.Attrs == want

	var f *stage.File
	if m.env.KeepStageFile || !inSync && !m.env.Noop {
		if f, err = stage.Write(m.destPath, m.content, want, m.warnOnce); err != nil {
			return nil, fmt.Errorf("%s: cannot stage the new file: %w", m.at("dest"), err)
		}
		// An owner or mode that cannot be had is no reason to reload again and again.
		inSync = dest.Same && dest.Attrs == f.Attrs
		m.keep(f)
	}
	if inSync {
		m.env.Log.Debug(fmt.Sprintf("Target config %s in sync", m.dest))
	} else {
		m.env.Log.Info(fmt.Sprintf("Target config %s out of sync", m.dest))
		if !m.env.Noop {
			return f, nil
		}
		m.env.Log.Warn(fmt.Sprintf("Noop mode enabled. %s will not be modified", m.dest))
	}
	if f != nil {
		f.Discard()
	}
	return nil, nil
}

func (m *member) keep(f *stage.File) {
	if !m.env.KeepStageFile {
		return
	}
	if kept, err := f.Keep(); err != nil {
		m.env.Log.Warn(fmt.Sprintf("Cannot keep the staged file of %s: %v", m.dest, err))
	} else {
		m.env.Log.Info("Keeping staged file: " + kept)
	}
}

func (m *member) warnOnce(err error) {
	if text := err.Error(); !m.warned[text] {
		m.warned[text] = true
		m.env.Log.Warn(text)
	}
}
