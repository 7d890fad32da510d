package state

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/confd/confd/internal/stage"
)

const (
	contentsFolder = "files"
	// A file takes whole blocks of the disk.
	block = 4 << 10
)

// The limits on the contents: of all, and of those that are only in memory.
var mostBytes, mostInMemory int64 = 256 << 20, 32 << 20

// Content is what a file holds.
type Content struct {
	Bytes []byte
	Sum   string
	// Private keeps it off the disk.
	Private bool
	// Spare says that it is only needed if the history does not have it.
	Spare bool
}

// contents has the bytes of the files that the history names, each once.
type contents struct {
	onDisk bool
	bySum  map[string]*content
	// size counts all, and inMemory those that will not or cannot be written.
	size, inMemory int64
	// unsynced has the sums whose file is to be written or removed.
	unsynced map[string]bool
}

// content is held while kept is true: in bytes, or else on disk.
type content struct {
	uses          int
	size          int64
	bytes         []byte
	kept, private bool
	// failed says that its last write has, and unchecked that its file is from an earlier run, and so may be torn.
	failed, unchecked bool
}

func (c *contents) count(entry *content, sign int64) {
	if !entry.kept {
		return
	}
	if c.size += sign * (entry.size/block + 1) * block; entry.private || entry.failed {
		c.inMemory += sign * entry.size
	}
}

func (c *contents) full() bool { return c.size > mostBytes || c.inMemory > mostInMemory }

func (c *contents) use(sum string) {
	if sum == "" {
		return
	}
	if c.bySum[sum] == nil {
		c.bySum[sum] = &content{}
	}
	c.bySum[sum].uses++
}

func (c *contents) release(sum string) {
	if entry := c.bySum[sum]; entry != nil {
		if entry.uses--; entry.uses == 0 {
			c.drop(sum)
			delete(c.bySum, sum)
		}
	}
}

// drop forgets the bytes of a sum that may still be named.
func (c *contents) drop(sum string) {
	entry := c.bySum[sum]
	if entry.kept && !entry.private {
		c.unsynced[sum] = true
	}
	c.count(entry, -1)
	*entry = content{uses: entry.uses}
}

// fill gives a sum that is in use its bytes. Those that have become private leave the disk.
func (c *contents) fill(given *Content) {
	if given == nil {
		return
	}
	entry, private := c.bySum[given.Sum], given.Private || !c.onDisk
	if entry == nil || entry.kept && (entry.private || given.Private && given.Spare || !given.Private && !entry.unchecked) {
		return
	}
	// One that would take a good part of the room must not cost every resource its history.
	if c.drop(given.Sum); int64(len(given.Bytes)) > mostBytes/4 || private && int64(len(given.Bytes)) > mostInMemory/4 {
		return
	}
	entry.size, entry.bytes, entry.kept, entry.private = int64(len(given.Bytes)), given.Bytes, true, private
	if c.count(entry, 1); !private {
		c.unsynced[given.Sum] = true
	}
}

// loadContents finds the bytes of the sums in use, and has all other files removed.
func (f *Folder) loadContents() error {
	files, err := os.ReadDir(f.path(contentsFolder))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, file := range files {
		entry := f.contents.bySum[file.Name()]
		if info, err := file.Info(); entry != nil && err == nil {
			entry.size, entry.kept, entry.unchecked = info.Size(), true, true
			f.contents.count(entry, 1)
		} else {
			f.contents.unsynced[file.Name()] = true
		}
	}
	return err
}

// saveContents syncs nothing: a file that a power cut has torn fails its sum, and counts as missing.
func (f *Folder) saveContents() (err error) {
	f.mu.Lock()
	sums := f.contents.unsynced
	f.contents.unsynced = map[string]bool{}
	f.mu.Unlock()
	if len(sums) > 0 {
		err = os.MkdirAll(f.path(contentsFolder), 0o700)
	}
	for sum := range sums {
		f.mu.Lock()
		entry := cmp.Or(f.contents.bySum[sum], &content{})
		bytes, wanted := entry.bytes, entry.kept && !entry.private
		f.mu.Unlock()
		if wanted && bytes == nil && entry.size > 0 {
			continue // written already
		}
		failure := replace(f.contentPath(sum), bytes, wanted)
		f.mu.Lock()
		if failure != nil {
			f.contents.unsynced[sum] = true
		}
		if wanted && entry.kept && !entry.private {
			f.contents.count(entry, -1)
			if entry.failed = failure != nil; !f.contents.unsynced[sum] {
				entry.bytes = nil
			}
			f.contents.count(entry, 1)
		}
		f.mu.Unlock()
		err = cmp.Or(err, failure)
	}
	return err
}

func (f *Folder) contentPath(sum string) string { return filepath.Join(f.dir, contentsFolder, sum) }

// replace leaves a file alone that has those bytes, since a full disk might not take them again.
func replace(path string, bytes []byte, wanted bool) error {
	if wanted {
		if present, err := stage.Read(path); err == nil && slices.Equal(present, bytes) {
			return nil
		}
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if !wanted {
		return nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(bytes)
	return errors.Join(err, file.Close())
}

// Content returns the content of that sum, if the history has it whole.
func (f *Folder) Content(sum string) (Content, bool) {
	f.mu.Lock()
	entry := *cmp.Or(f.contents.bySum[sum], &content{})
	f.mu.Unlock()
	if !entry.kept {
		return Content{}, false
	}
	if entry.bytes == nil && entry.size > 0 {
		entry.bytes, _ = stage.Read(f.contentPath(sum)) // the sum tells of a failure
	}
	return Content{Bytes: entry.bytes, Sum: sum, Private: entry.private && f.Lasting()}, stage.Sum(entry.bytes) == sum
}

// AllowSecrets notes whether private content may be put on disk. When that ends, all
// content leaves the disk, since it does not say which is private.
func (f *Folder) AllowSecrets(allowed bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.saved.Secrets == allowed || f.lock == nil {
		return
	}
	for sum := range f.contents.bySum {
		if !allowed {
			f.contents.drop(sum)
		}
	}
	f.saved.Secrets = allowed
	f.changed()
}
