// Package tomlfile reads the TOML files that people write by hand. Every error
// has the form "path:line: cause; fix", with a column if it is one of syntax. None quotes a value, which may be a password.
package tomlfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/BurntSushi/toml"

	"github.com/confd/confd/internal/textfile"
)

// Table is a file's top level, or a table within it. The tables and entries of
// one file are for one goroutine at a time.
type Table struct {
	entries []Entry
}

// Entry is a key and its value.
type Entry struct {
	// Key is the key as typed.
	Key string

	file *file
	path toml.Key
	raw  toml.Primitive
	// expanded stands in for raw, once Expand has set it.
	expanded any
}

type file struct {
	path string
	text string
	// asTyped says that nothing has been put into text, so that its columns are those of the file.
	asTyped bool
	meta    toml.MetaData
	// locating lets lines be asked for side by side, since the library writes to meta for that.
	locating sync.Mutex
}

// Parse reads the content of the file at path. A byte-order mark, UTF-16 and
// CRLF make no difference to the result.
func Parse(path string, data []byte) (*Table, error) {
	f, members, err := parse(path, data, true)
	if err != nil {
		return nil, err
	}
	return f.table(nil, members), nil
}

func parse(path string, data []byte, asTyped bool) (*file, map[string]toml.Primitive, error) {
	data, err := textfile.Decode(data)
	if err != nil {
		return nil, nil, fmt.Errorf("%s:1: %w; save the file as UTF-8", path, err)
	}
	f := &file{path: path, asTyped: asTyped, text: strings.ReplaceAll(string(data), "\r\n", "\n")}
	if at := TooDeep(f.text); at >= 0 {
		return nil, nil, fmt.Errorf("%s: the file nests deeper than the limit of %d levels; flatten it", f.place(at), MaxDepth)
	}
	var members map[string]toml.Primitive
	if f.meta, err = toml.Decode(f.text, &members); err != nil {
		return nil, nil, f.explain(err)
	}
	return f, members, nil
}

// table puts the members of the table at parent in file order.
func (f *file) table(parent toml.Key, members map[string]toml.Primitive) *Table {
	t := &Table{}
	depth := len(parent)
	for _, key := range f.meta.Keys() {
		if len(key) <= depth || !slices.Equal(key[:depth], parent) {
			continue
		}
		if raw, ok := members[key[depth]]; ok {
			t.entries = append(t.entries, Entry{Key: key[depth], file: f, path: key[:depth+1], raw: raw})
			delete(members, key[depth])
		}
	}
	return t
}

// lineAt returns the line that holds a byte offset.
func (f *file) lineAt(offset int) int {
	return 1 + strings.Count(f.text[:min(max(offset, 0), len(f.text))], "\n")
}

// place returns "path:line:column" of a byte offset, counting characters from 1.
func (f *file) place(offset int) string {
	place, before := fmt.Sprintf("%s:%d", f.path, f.lineAt(offset)), f.text[:offset]
	if !f.asTyped {
		return place
	}
	return fmt.Sprintf("%s:%d", place, 1+utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:]))
}

// Entries returns the table's entries in file order.
func (t *Table) Entries() []Entry { return t.entries }

// Name returns the key in lower case, with each "-" as "_".
func (e Entry) Name() string { return strings.ReplaceAll(strings.ToLower(e.Key), "-", "_") }

// Errorf returns an error that starts with the entry's file and line.
func (e Entry) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s:%d: %w", e.file.path, e.Line(), fmt.Errorf(format, args...))
}

// Line returns the line on which the entry starts.
func (e Entry) Line() int {
	if at := e.position(); at.Line > 0 {
		return e.file.lineAt(at.Start)
	}
	// A table that only dotted keys name is where the first of them is.
	if t, ok := e.table(); ok && len(t.entries) > 0 {
		return t.entries[0].Line()
	}
	return 1
}

// refusal fails to decode, since the library tells a position only in an error.
type refusal struct{}

func (*refusal) UnmarshalTOML(any) error { return errors.ErrUnsupported }

func (e Entry) position() toml.Position {
	e.file.locating.Lock()
	defer e.file.locating.Unlock()
	var failure toml.ParseError
	errors.As(e.file.meta.PrimitiveDecode(e.raw, &refusal{}), &failure)
	return failure.Position
}
