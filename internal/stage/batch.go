package stage

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// A journal is lines of JSON: a header, then an entry for each file of a batch.
// While it exists, the batch is undecided, and Recover undoes it.
const journalVersion = 1

type journalHeader struct {
	Version int `json:"version"`
}

type journalEntry struct {
	Dest    []byte `json:"dest"` // bytes, since a path need not be UTF-8
	ID      string `json:"id"`
	Existed bool   `json:"existed"`
}

// Batch is a set of files that can be installed and restored at will until it is
// closed. If the process dies first, all of them are restored by the next run.
// The zero value is an empty batch.
type Batch struct {
	journal *os.File
	held    *os.File
	files   []*File
}

// Add makes files that are not yet installed part of the batch. Their
// destinations must be absolute.
func (b *Batch) Add(files []*File) error {
	if len(files) == 0 {
		return nil
	}
	var records []any
	if b.journal == nil {
		journal, err := createJournal(files)
		if err != nil {
			return withoutIDs(err)
		}
		b.journal, b.held = journal, hold(journal.Name())
		records = append(records, journalHeader{journalVersion})
	}
	for _, f := range files {
		_, err := os.Lstat(f.Dest)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		f.reversible, f.existed = true, err == nil
		b.files = append(b.files, f)
		records = append(records, journalEntry{[]byte(f.Dest), f.id, f.existed})
	}
	// A leading line end parts these records from one that a full disk cut short.
	var lines []byte
	for _, record := range records {
		line, err := json.Marshal(record)
		if err != nil {
			return err
		}
		lines = append(append(lines, '\n'), line...)
	}
	if _, err := b.journal.Write(append(lines, '\n')); err != nil {
		return withoutIDs(err)
	}
	if err := b.journal.Sync(); err != nil {
		return err
	}
	return syncDir(filepath.Dir(b.journal.Name()))
}

// createJournal passes over a folder that refuses it, so that only the file in there fails.
func createJournal(files []*File) (journal *os.File, err error) {
	for _, f := range files {
		if journal, err = create(f.work(kindJournal)); err == nil {
			break
		}
	}
	return journal, err
}

// Close makes each file's present state final, all in one step.
func (b *Batch) Close() error {
	if b.journal == nil {
		return nil
	}
	defer b.Abandon()
	dirs := map[string]bool{}
	var errs []error
	for _, f := range b.files {
		if dir := filepath.Dir(f.Dest); !dirs[dir] {
			dirs[dir] = true
			errs = append(errs, syncDir(dir))
		}
	}
	b.journal.Close()
	if err := remove(b.journal.Name()); err != nil {
		return err
	}
	if len(dirs) > 1 {
		// Or a loss of power could keep the journal and lose backups on another disk.
		errs = append(errs, syncDir(filepath.Dir(b.journal.Name())))
	}
	for _, f := range b.files {
		f.reversible = false
		errs = append(errs, remove(f.work(kindBackup)))
	}
	return errors.Join(errs...)
}

// Abandon lets go of the batch undecided, for Recover to undo.
func (b *Batch) Abandon() {
	for _, f := range []*os.File{b.journal, b.held} {
		if f != nil {
			f.Close()
		}
	}
	*b = Batch{}
}
