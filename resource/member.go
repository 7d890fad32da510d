package resource

import (
	"context"
	"fmt"
	"log/slog"
	"path"
	"strings"

	"github.com/confd/confd/internal/format"
	"github.com/confd/confd/internal/preview"
	"github.com/confd/confd/internal/stage"
	"github.com/confd/confd/memkv"
)

// member is a running resource. While it is being prepared it belongs to the
// goroutine that does so, and otherwise to its group.
type member struct {
	*spec
	env *env

	// latest is its template as it is on disk, and proven the last whose output was accepted.
	latest, proven *draft
	// content is what is to be at dest.
	content []byte
	// secret says that it may hold one, and differs that Noop has left dest as it was.
	secret, differs bool
	// preview is what Noop last left undone.
	preview *preview.File
	// early is what a lookahead has staged for it.
	early  *staging
	warned map[string]bool
}

// missingKeys is the failure of required_keys.
type missingKeys struct{ error }

// checkRequired returns why keys do not satisfy required_keys, or nil.
func (m *member) checkRequired(keys memkv.Snapshot) error {
	if pattern := m.lacks(keys); pattern != "" {
		return missingKeys{fmt.Errorf("%s: no key matches %q of required_keys; %s", m.at("required_keys"), pattern, m.requiredHint(keys, pattern))}
	}
	return nil
}

// lacks returns the first of required_keys that matches no key, or "".
func (s *spec) lacks(keys memkv.Snapshot) string {
	for _, pattern := range s.requiredKeys {
		if found, _ := keys.Glob(pattern); len(found) == 0 && !keys.IsMarker(pattern) { // patterns were checked at load
			return pattern
		}
	}
	return ""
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

// staging is how content compares with dest, and the file that was written beside it, if any.
type staging struct {
	dest stage.Dest
	want stage.Attrs
	file *stage.File
	err  error
}

func (m *member) write() *staging {
	dest, err := stage.Compare(m.destPath, m.content)
	if err != nil {
		return &staging{err: fmt.Errorf("%s: %w", m.at("dest"), err)}
	}
	s := &staging{dest: dest, want: m.attrs(dest, m.secret, m.warnOnce)}
	if m.env.KeepStageFile || !s.inSync() && !m.env.Noop {
		if s.file, err = stage.Write(m.destPath, m.content, s.want, m.warnOnce); err != nil {
			s.err = fmt.Errorf("%s: cannot stage the new file: %w", m.at("dest"), err)
		}
	}
	return s
}

func (s *staging) inSync() bool {
	if s.file != nil {
		// An owner or mode that cannot be had is no reason to reload again and again.
		return s.dest.Same && s.dest.Attrs == s.file.Attrs
	}
	return s.dest.Same && s.dest.Attrs == s.want
}

// stage writes content beside dest. It returns nil if dest needs no change.
func (m *member) stage() (*stage.File, error) {
	s := m.early
	if m.early = nil; s == nil {
		s = m.write()
	}
	if s.err != nil {
		return nil, s.err
	}
	f := s.file
	if f != nil {
		m.keep(f)
	}
	if s.inSync() {
		m.env.Log.Debug(fmt.Sprintf("Target config %s in sync", m.dest))
	} else {
		m.env.Log.Info(fmt.Sprintf("Target config %s out of sync", m.dest))
		if !m.env.Noop {
			if m.secret && !s.dest.Exists && m.access.mode == nil {
				m.logOnce(slog.LevelInfo, fmt.Sprintf("%s holds a secret, so it is made with mode %04o; set mode in %s for another", m.dest, s.want.Mode, m.file))
			}
			return f, nil
		}
		m.leaveUndone(preview.File{New: m.content, OldAttrs: s.dest.Attrs, NewAttrs: s.want, Created: !s.dest.Exists})
	}
	if f != nil {
		f.Discard()
	}
	return nil, nil
}

// leaveUndone reports a change that Noop does not make.
func (m *member) leaveUndone(f preview.File) {
	if m.differs = true; m.env.Preview == nil {
		m.env.Log.Warn(fmt.Sprintf("Noop mode enabled. %s will not be modified", m.dest))
		return
	}
	if f.Dest = m.dest; !f.Removed && !m.env.SyncOnly {
		f.Check = m.checkCmd
	}
	m.preview = &f
}

// checkFormat returns why content is not in the output_format, or nil.
func (m *member) checkFormat() error {
	if m.format == "" {
		return nil
	}
	if err := format.Check(m.format, m.content); err != nil {
		return fmt.Errorf("%s: the output is %w", m.at("output_format"), err)
	}
	return nil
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

func (m *member) warnOnce(err error) { m.logOnce(slog.LevelWarn, err.Error()) }

func (m *member) logOnce(level slog.Level, text string) {
	if !m.warned[text] {
		if m.warned == nil {
			m.warned = map[string]bool{}
		}
		m.warned[text] = true
		m.env.Log.Log(context.Background(), level, text)
	}
}
