package input

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/stage"
	"github.com/confd/confd/memkv"
	"github.com/confd/confd/resource/internal/keycache"
	"github.com/confd/confd/resource/internal/spec"
	"github.com/confd/confd/resource/status"
)

// removed stands in place of the sum of a file whose child has gone.
const removed = "removed"

// Wrote notes the sum of what a dest of s now holds, or "" for none, for the next Put.
func (c *Cache) Wrote(s *spec.Resource, dest, sum string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if last, _ := c.files[s.Name].Get(dest); c.entries != nil && (sum == "" || last != sum) {
		c.files[s.Name] = c.files[s.Name].Apply(memkv.Change{Key: dest, Value: sum, Deleted: sum == ""})
	}
}

// Removing saves which files of s are about to go. A missing file bears no stamp, and would come back from older keys.
func (c *Cache) Removing(s *spec.Resource, dests []string) {
	var going []memkv.Change
	for _, dest := range dests {
		going = append(going, memkv.Change{Key: dest, Value: removed})
	}
	if len(going) == 0 {
		return
	}
	c.mu.Lock()
	for name, entry := range c.entries {
		if strings.HasPrefix(name, s.Name+"\x00") {
			entry.Files = entry.Files.Apply(going...)
			c.entries[name], c.unsaved = entry, true
		}
	}
	c.mu.Unlock()
	if c.save() != nil {
		c.saveSoon() // which reports it
	}
}

// Output is what a reading gives for one dest.
type Output struct {
	Resource   *spec.Resource
	Reading    backends.Reading
	Dest, Path string // as typed, and absolute
	Content    []byte
}

// Newer returns the dest for which all the outputs' files are to stay as they are, because the cached
// keys behind their content are older, or "". It fails for a newer file that confd has not written.
func (c *Cache) Newer(outputs []Output) (string, error) {
	var kept, missing Output
	for _, o := range outputs {
		for _, l := range o.Reading.Layers {
			if !l.Unreachable() {
				continue
			}
			entry, ok := c.find(o.Resource, l.Source)
			if !ok {
				continue
			}
			switch newer, err := o.newerThan(entry); {
			case err != nil:
				return "", status.During(status.Read, err)
			case newer:
				kept = o
			case stage.Absent(o.Path):
				missing = o
			}
		}
	}
	if kept.Path != "" && missing.Path != "" && kept.Path != missing.Path {
		return "", status.During(status.Read, fmt.Errorf("%s: the store cannot be reached, and the cache is older than %s, so confd cannot render a matching %s; remove the newer file to render both from the cache",
			missing.Resource.File, kept.Dest, missing.Dest))
	}
	return kept.Dest, nil
}

func (o Output) newerThan(entry keycache.Entry) (bool, error) {
	sum, _ := entry.Files.Get(o.Path)
	origin, err := stage.OriginOf(o.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return sum == removed, nil
	}
	if dest, err := stage.Compare(o.Path, o.Content); err != nil || !dest.Exists || dest.Same {
		return false, nil // staging deals with it
	}
	content, err := os.ReadFile(o.Path)
	switch {
	case err != nil || stage.Sum(content) == sum:
		return false, err
	case origin.Stamped:
		return true, nil
	case !origin.NotBefore(entry.AsOf):
		return false, nil
	}
	return false, fmt.Errorf("%s: the store cannot be reached, and %s is newer than the cache but may not have been written by confd; remove the file to render it from the cache", o.Resource.File, o.Dest)
}
