// Package keycache reads and writes the file in -cache-dir.
package keycache

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/stage"
	"github.com/confd/confd/memkv"
)

const version = 2

// document is the file's content, as JSON in gzip, whose checksum reveals damage.
type document struct {
	Version int `json:"version"`
	// Owner is the hash in the file's name.
	Owner     string     `json:"owner"`
	Resources []resource `json:"resources"`
	// Snapshots hold keys and values in turn, as bytes, since they need not be UTF-8.
	Snapshots [][][]byte `json:"snapshots"`
	// Markers has the keys that are folder markers, by the number of their snapshot.
	Markers map[int][][]byte `json:"markers,omitempty"`
}

type resource struct {
	Name     []byte    `json:"name"`
	Scope    string    `json:"scope"`
	AsOf     time.Time `json:"as_of"`
	Snapshot int       `json:"snapshot"`
	// Format 1 has none of the rest.
	Secrets *int    `json:"secrets,omitempty"`
	Files   *int    `json:"files,omitempty"`
	History history `json:"history,omitzero"`
}

type history struct {
	ID       string `json:"id"`
	Revision uint64 `json:"revision"`
	Exact    bool   `json:"exact"`
}

// Entry is the keys of one resource.
type Entry struct {
	// Scope stands for the prefixes that gave them.
	Scope string
	Keys  memkv.Snapshot
	AsOf  time.Time
	// History is that of the store when it had them, and Secrets those of them that are secret.
	History backends.History
	Secrets memkv.Snapshot
	// Unmarked says that neither is known, since the entry is from format 1.
	Unmarked bool
	// Files has the sum of each dest that was rendered from them.
	Files memkv.Snapshot
}

// File is the cache of one store and one confdir.
type File struct{ path, owner string }

// In returns the cache under dir. Its name is a hash, so that other stores and other
// instances of confd can share the folder.
func In(dir, store, confdir string) File {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", store, confdir))
	owner := fmt.Sprintf("%x", sum[:12])
	return File{filepath.Join(dir, "keys-"+owner+".json.gz"), owner}
}

// Load returns the entries by resource name. With an error, and with no file, there are none.
func (f File) Load() (map[string]Entry, error) {
	entries := map[string]Entry{}
	doc, err := f.read()
	if errors.Is(err, fs.ErrNotExist) {
		return entries, nil
	}
	if err != nil {
		return entries, err
	}
	snapshots := make([]memkv.Snapshot, len(doc.Snapshots))
	for i, flat := range doc.Snapshots {
		pairs := make([]memkv.Pair, len(flat)/2)
		for j := range pairs {
			pairs[j] = memkv.Pair{Key: string(flat[2*j]), Value: string(flat[2*j+1])}
		}
		var markers []memkv.Change
		for _, key := range doc.Markers[i] {
			markers = append(markers, memkv.Change{Key: string(key), Marker: true})
		}
		snapshots[i] = memkv.New(pairs).Apply(markers...)
	}
	for _, r := range doc.Resources {
		e := Entry{Scope: r.Scope, AsOf: r.AsOf, History: backends.History(r.History), Unmarked: r.Secrets == nil}
		for field, index := range map[*memkv.Snapshot]*int{&e.Keys: &r.Snapshot, &e.Secrets: r.Secrets, &e.Files: r.Files} {
			if index != nil && (*index < 0 || *index >= len(snapshots)) {
				return map[string]Entry{}, f.damaged()
			} else if index != nil {
				*field = snapshots[*index]
			}
		}
		entries[string(r.Name)] = e
	}
	return entries, nil
}

func (f File) read() (doc document, err error) {
	packed, err := stage.ReadOwn(f.path)
	if err != nil {
		return doc, err
	}
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return doc, f.damaged()
	}
	text, err := io.ReadAll(unpacker)
	if err != nil {
		return doc, f.damaged()
	}
	switch err := json.Unmarshal(text, &doc); {
	case doc.Version > version:
		return doc, fmt.Errorf("%s has format %d, from a newer confd; it will be replaced", f.path, doc.Version)
	case err != nil || doc.Version < 1:
		return doc, f.damaged()
	case doc.Owner != f.owner:
		return doc, fmt.Errorf("%s was made for another store or confdir; it will be replaced", f.path)
	}
	return doc, nil
}

// damaged gives no detail, since a decoder's error may quote a value.
func (f File) damaged() error { return fmt.Errorf("%s is damaged; it will be replaced", f.path) }

// Save replaces the file. Resources that share a snapshot share it there too.
func (f File) Save(entries map[string]Entry) error {
	doc := document{Version: version, Owner: f.owner, Markers: map[int][][]byte{}}
	numbers := map[memkv.Snapshot]int{}
	number := func(s memkv.Snapshot) int {
		if _, known := numbers[s]; !known {
			flat := make([][]byte, 0, 2*s.Len())
			for key, value := range s.Prefixed("") {
				flat = append(flat, []byte(key), []byte(value))
			}
			for key := range s.Markers() {
				doc.Markers[len(doc.Snapshots)] = append(doc.Markers[len(doc.Snapshots)], []byte(key))
			}
			numbers[s], doc.Snapshots = len(doc.Snapshots), append(doc.Snapshots, flat)
		}
		return numbers[s]
	}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		e := entries[name]
		r := resource{Name: []byte(name), Scope: e.Scope, AsOf: e.AsOf, Snapshot: number(e.Keys), Files: new(number(e.Files)), History: history(e.History)}
		if !e.Unmarked {
			r.Secrets = new(number(e.Secrets))
		}
		doc.Resources = append(doc.Resources, r)
	}
	var packed bytes.Buffer
	packer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // the level is valid
	err := errors.Join(json.NewEncoder(packer).Encode(doc), packer.Close(), os.MkdirAll(filepath.Dir(f.path), 0o700))
	if err == nil {
		err = stage.WriteOwn(f.path, packed.Bytes())
	}
	if err != nil {
		return fmt.Errorf("cannot write the cache %s: %w; set -cache-dir to a writable directory", f.path, rootCause(err))
	}
	return nil
}

func rootCause(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err
	}
	return err
}
