package state

import (
	"fmt"
	"maps"
	"slices"

	"github.com/confd/confd/resource/status"
)

func find(entries []*entry, name string, id uint64) (*entry, error) {
	if i := slices.IndexFunc(entries, func(e *entry) bool { return e.ID == id }); i >= 0 {
		return entries[i], nil
	}
	return nil, fmt.Errorf("the history has no change %d of %s; confd history %[2]s lists the changes", id, name)
}

// Earlier returns the files of a resource or bundle as they were after a change or, if id is 0,
// before the present one. Before is the first change that this undoes.
func (f *Folder) Earlier(names []string, id uint64) (files map[Place]Version, before uint64, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	entries, after := f.of(names...), &entry{}
	if id == 0 {
		if before = present(entries); before == 0 {
			return nil, 0, fmt.Errorf("the history has no earlier files of %s", names[0])
		}
	} else if after, err = find(entries, names[0], id); err != nil {
		return nil, 0, err
	} else if before = id + 1; !after.landed() {
		return nil, 0, fmt.Errorf("change %d was never installed, so you cannot roll back to it; choose a change that was applied", id)
	}
	files = map[Place]Version{}
	for _, name := range names {
		maps.Copy(files, f.versions(name))
	}
	first := before
	for _, e := range slices.Backward(entries) {
		if e.ID >= before && e.landed() {
			for _, file := range e.Files {
				files[file.Place] = file.Before
			}
			first = e.ID
		}
	}
	for _, file := range after.Files {
		files[file.Place] = file.New
	}
	maps.DeleteFunc(files, func(p Place, v Version) bool { return v.Sum == "" || !slices.Contains(names, p.Resource) })
	return files, first, nil
}

// present returns the change that has made the files what they are, or 0. It looks past
// repairs and through rollbacks, so that a second rollback goes further back, and not forth again.
func present(entries []*entry) uint64 {
	limit := ^uint64(0)
	for _, e := range slices.Backward(entries) {
		switch {
		case e.ID >= limit || !e.landed():
		case e.Cause.Kind == status.Rollback:
			limit = e.Cause.Before
		case slices.ContainsFunc(e.Files, func(file File) bool { return file.Before.Sum != file.New.Sum }):
			return e.ID
		}
	}
	return 0
}
