package resource

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/confd/confd/internal/made"
)

// openRecord returns the record of the files of s. It is named after the resource and its
// children's key, so that neither another resource nor another confd's removes them.
func (e *env) openRecord(s *spec) (*made.Record, error) {
	return made.Open(s.each.root, fmt.Sprintf("%q %q", s.name, path.Join("/", e.scope(s).Prefix, s.each.folder)))
}

// dests returns the files of s, as far as they are known without the store.
func (e *env) dests(s *spec) []string {
	if s.each == nil || s.err != nil {
		return []string{s.destPath}
	}
	if record, err := e.openRecord(s); err == nil { // the resource reports an error itself
		return record.Paths()
	}
	return nil
}

// recordFiles notes the files that are about to go in, so that even after a crash they are
// known to be confd's. It returns the resources whose record cannot be written.
func recordFiles(changes []*change) map[*unit]error {
	failed := map[*unit]error{}
	for _, c := range changes {
		if c.child != nil && !c.child.gone {
			f := c.unit.child.fan
			e := f.record.Get(c.child.dest)
			e.Child, e.Folders, e.Sums = c.child.Name, max(e.Folders, c.unit.child.folders), append(c.child.present, c.sum)
			f.record.Put(c.child.dest, e)
			failed[f.parent] = nil
		}
	}
	for u := range failed {
		failed[u] = u.fan.record.Flush()
	}
	return failed
}

// confirm notes the content that a child's file is now known to have.
func (f *fan) confirm(c *change) {
	if !c.child.gone && c.sum != "" {
		folders := max(f.record.Get(c.child.dest).Folders, c.unit.child.folders)
		f.record.Put(c.child.dest, made.Entry{Child: c.child.Name, Sums: []string{c.sum}, Folders: folders})
	}
}

// dropGone forgets the children whose file has gone, once the service knows of that.
func (f *fan) dropGone() {
	before := len(f.active)
	f.active = slices.DeleteFunc(f.active, func(u *unit) bool {
		c := u.child
		if !c.gone || u.busy || u.need > needNothing || !u.settled || u.err != nil || f.group.debt.owed[u.members[0]] {
			return false
		}
		f.forget(c)
		f.env.claims.release(c.dest, f.spec)
		delete(f.byDest, claimKey(c.dest))
		f.index(u)
		return true
	})
	if len(f.active) < before {
		f.children = slices.DeleteFunc(f.children, func(u *unit) bool { return f.byDest[claimKey(u.child.dest)] != u })
	}
}

// forget drops the entry of a file that is not there, and the folders that were made for it.
func (f *fan) forget(c *offspring) {
	for dir, n := c.dest, max(c.folders, f.record.Get(c.dest).Folders); n > 0 && !f.env.Noop && !c.lost; n-- {
		dir = filepath.Dir(dir)
		if info, err := os.Lstat(dir); err == nil && info.IsDir() {
			_ = os.Remove(dir) // it fails if something else is in there
		}
	}
	f.record.Put(c.dest, made.Entry{})
	c.folders = 0
}

func absent(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// missingFolders counts the folders between root and dest that do not exist yet.
func missingFolders(root, dest string) (n int) {
	for dir := filepath.Dir(dest); len(dir) > len(root) && strings.HasPrefix(dir, root); dir = filepath.Dir(dir) {
		if !absent(dir) {
			break
		}
		n++
	}
	return n
}
