package state

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/confd/confd/internal/stage"
	"github.com/confd/confd/resource/status"
)

const (
	historyFile = "history.jsonl"
	// slack is how many bytes the file may grow by beyond twice its size when it was last written whole.
	slack = 1 << 20
)

// journal is how historyFile stands. The history changes only by lines, which are appended to it.
type journal struct {
	unwritten []line
	// length is that of the file, and whole what it had when it was written whole. Zero asks for that.
	length, whole int
}

// line has the header or one of the other fields.
type line struct {
	Version int    `json:"version,omitempty"`
	LastID  uint64 `json:"last_id,omitempty"`
	Change  *entry `json:"change,omitempty"`
	Good    *good  `json:"good,omitempty"`
	Applied *ref   `json:"applied,omitempty"`
	Drop    *ref   `json:"drop,omitempty"`
}

type good struct {
	Place
	Version
	Since time.Time `json:"since,omitzero"`
}

type ref struct {
	Resource string `json:"resource"`
	ID       uint64 `json:"id"`
}

func (f *Folder) note(l line) {
	if f.apply(l); f.lock != nil && f.whole > 0 {
		f.unwritten = append(f.unwritten, l)
	}
	f.writeSoon()
}

func (h *history) apply(l line) {
	h.lastID = max(h.lastID, l.LastID)
	index := func(r *ref) int {
		return slices.IndexFunc(h.entries[r.Resource], func(e *entry) bool { return e.ID == r.ID })
	}
	switch {
	case l.Change != nil && len(l.Change.Resources) > 0:
		name := l.Change.Resources[0]
		h.entries[name], h.lastID = append(h.entries[name], l.Change), max(h.lastID, l.Change.ID)
		h.list(l.Change, 1, h.contents.use)
		for _, file := range l.Change.Files {
			if l.Change.landed() && file.New.Sum != "" {
				h.landed[file.Place] = file.New.Sum
			}
		}
	case l.Good != nil:
		name := l.Good.Resource
		if l.Good.Sum == "" {
			delete(h.landed, l.Good.Place)
		}
		h.contents.use(l.Good.Sum)
		h.contents.release(h.good[name][l.Good.Place].Sum)
		if h.good[name] == nil {
			h.good[name] = map[Place]good{}
		}
		if h.good[name][l.Good.Place] = *l.Good; l.Good.Sum == "" {
			delete(h.good[name], l.Good.Place)
		}
	case l.Applied != nil && index(l.Applied) >= 0:
		// A copy, since a line that is being written may share the entry.
		e := *h.entries[l.Applied.Resource][index(l.Applied)]
		e.Outcome, e.Step, e.Error = status.Applied, "", ""
		h.entries[l.Applied.Resource][index(l.Applied)] = &e
	case l.Drop != nil && index(l.Drop) >= 0:
		name, i := l.Drop.Resource, index(l.Drop)
		h.list(h.entries[name][i], -1, h.contents.release)
		if h.entries[name] = slices.Delete(h.entries[name], i, i+1); len(h.entries[name]) == 0 {
			delete(h.entries, name)
		}
	}
}

func (h *history) list(e *entry, sign int, each func(sum string)) {
	h.listed += sign * max(1, len(e.Files))
	for _, file := range e.Files {
		each(file.Old)
		each(file.Before.Sum)
		each(file.New.Sum)
	}
}

func (f *Folder) loadHistory() error {
	content, err := stage.ReadOwn(f.path(historyFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for text := range bytes.Lines(content) {
		var l line
		if err := json.Unmarshal(text, &l); l.Version > version {
			return fmt.Errorf("%s has format %d: %w", f.path(historyFile), l.Version, errNewer)
		} else if err == nil { // any other was cut short
			f.apply(l)
		}
	}
	if err := f.loadContents(); err != nil {
		return err
	}
	for _, e := range f.of() {
		f.weigh(e)
	}
	return nil
}

// saveHistory is for the one goroutine that writes. The first time, it writes the file whole.
func (f *Folder) saveHistory() error {
	contentsErr := f.saveContents()
	f.mu.Lock()
	lines, whole := f.unwritten, f.whole == 0 || f.length > 2*f.whole+slack
	if f.unwritten = nil; whole {
		lines, f.whole, f.length = f.lines(), 1, 0
	}
	f.mu.Unlock()
	if len(lines) == 0 {
		return contentsErr
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	for _, l := range lines {
		_ = encoder.Encode(l) // plain data
	}
	var err error
	if whole {
		err = stage.WriteOwn(f.path(historyFile), text.Bytes())
	} else {
		err = stage.AppendOwn(f.path(historyFile), text.Bytes(), true)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.length += text.Len(); err != nil {
		f.whole, f.unwritten = 0, nil
	} else if whole {
		f.whole = text.Len()
	}
	return errors.Join(contentsErr, err)
}

func (f *Folder) lines() []line {
	lines := []line{{Version: version, LastID: f.lastID}}
	for _, e := range f.of() {
		lines = append(lines, line{Change: e})
	}
	for _, files := range f.good {
		for _, g := range files {
			lines = append(lines, line{Good: &g})
		}
	}
	return lines
}
