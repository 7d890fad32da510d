package stage

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Recover undoes the batches that a killed run left undecided, and removes its
// staged files and backups. It returns the destinations that it restored. It
// touches only what concerns dests, and nothing that a living run is using.
func Recover(dests []string, warn func(error)) (restored []string) {
	known := map[string]string{}
	for _, dest := range dests {
		for _, stem := range stems(dest) {
			known[stem] = dest
		}
	}
	files := workFiles(known)
	if len(files) == 0 {
		return nil
	}
	// A living run makes its journal before its backups, so a second look finds
	// the journal of every backup that the first one saw.
	journals := slices.DeleteFunc(workFiles(known), func(path string) bool { return !isJournal(path) })
	others := slices.DeleteFunc(files, isJournal)

	needed := map[string]bool{} // by ID
	for _, path := range journals {
		entries, err := readJournal(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue // a living run has just closed it
		}
		ours := slices.ContainsFunc(entries, func(e journalEntry) bool { return known[stem(string(e.Dest))] != "" })
		if stem, _, _ := split(path); !ours && known[stem] == "" {
			continue
		}
		if err != nil {
			warn(fmt.Errorf("cannot recover the interrupted update recorded in %s: %w; check the destination files in that directory, then remove the record", path, err))
			return restored // its backups cannot be told from litter
		}
		if !inUse(path) {
			undone, err := undo(path, entries, known, warn)
			restored = append(restored, undone...)
			if err == nil {
				continue
			}
			warn(err)
		}
		for _, e := range entries {
			needed[e.ID] = true
		}
	}
	for _, path := range others {
		switch stem, kind, id := split(path); {
		case kind == kindLock && len(needed) == 0:
			var stale Lock
			_, _ = stale.Add(known[stem]) // it stays if a living run has it
			stale.Release()
		case kind == kindStaged && !needed[id] && abandoned(path),
			// The journal of a living run may be in a folder that this one knows nothing of.
			kind == kindBackup && !needed[id] && !inUse(findWork(known[stem], kindLock)):
			if err := remove(path); err != nil {
				warn(err)
			}
		}
	}
	return restored
}

// Sweep removes the staged files that a killed run has left in root, and in the folders down to
// depth below it. It is for dests whose names are not known any more.
func Sweep(root string, depth int) (swept bool) {
	entries, _ := os.ReadDir(root) // it may not exist yet
	for _, entry := range entries {
		path := filepath.Join(root, entry.Name())
		if _, kind, _ := split(path); kind == kindStaged && abandoned(path) {
			swept = remove(path) == nil || swept
		} else if entry.IsDir() && depth > 0 && Sweep(path, depth-1) {
			swept = os.Remove(path) == nil || swept // it fails if something else is in there
		}
	}
	return swept
}

// workFiles lists the staged files and backups that have one of the stems, and all journals
// beside them: a journal is named after one file of its batch, whose resource may be gone.
func workFiles(known map[string]string) (files []string) {
	dirs := map[string]bool{}
	for stem := range known {
		dirs[filepath.Dir(stem)] = true
	}
	for dir := range dirs {
		entries, _ := os.ReadDir(dir) // staging reports a folder that cannot be used
		for _, entry := range entries {
			path := filepath.Join(dir, entry.Name())
			if stem, kind, _ := split(path); known[stem] != "" || kind == kindJournal {
				files = append(files, path)
			}
		}
	}
	return files
}

func isJournal(path string) bool {
	_, kind, _ := split(path)
	return kind == kindJournal
}

func readJournal(path string) ([]journalEntry, error) {
	content, attrs, err := readFile(path)
	if err != nil {
		return nil, err
	}
	if attrs.UID != os.Geteuid() {
		return nil, fmt.Errorf("it belongs to uid %d", attrs.UID)
	}
	var entries []journalEntry
	for line := range bytes.Lines(content) {
		var record struct {
			journalHeader
			journalEntry
		}
		// A record that was cut short is of a file that was never installed.
		if json.Unmarshal(line, &record) != nil {
			continue
		}
		if record.Version > journalVersion {
			return nil, fmt.Errorf("its format %d is from a newer confd", record.Version)
		}
		if len(record.ID) == idLength && !strings.ContainsAny(record.ID, `/\.`) {
			entries = append(entries, record.journalEntry)
		}
	}
	return entries, nil
}

// undo restores what is installed of a journal's files, and then removes the journal.
func undo(journal string, entries []journalEntry, known map[string]string, warn func(error)) (restored []string, err error) {
	for _, e := range entries {
		dest := string(e.Dest)
		// Whoever could forge a journal can write its folder anyway, but must reach no further.
		trusted := known[stem(dest)] == dest || filepath.Dir(dest) == filepath.Dir(journal)
		backup := findWork(dest, kindBackup+e.ID)
		if !trusted || !mayBeInstalled(e, backup) {
			continue
		}
		if failure := putBack(dest, backup, e.Existed, warn); failure != nil {
			err = errors.Join(err, failure)
			continue
		}
		restored = append(restored, dest)
		err = errors.Join(err, syncDir(filepath.Dir(dest)))
	}
	if err != nil {
		return restored, err
	}
	return restored, remove(journal)
}

// mayBeInstalled tells from the files themselves: a backup exists only from just
// before Install until Restore, and a new file is installed if it exists at all.
func mayBeInstalled(e journalEntry, backup string) bool {
	if e.Existed {
		return backup != ""
	}
	_, err := os.Lstat(string(e.Dest))
	return err == nil
}
