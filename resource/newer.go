package resource

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/keycache"
	"github.com/confd/confd/internal/made"
	"github.com/confd/confd/internal/stage"
	"github.com/confd/confd/internal/status"
	"github.com/confd/confd/memkv"
)

const (
	// removed stands in place of the sum of a file whose child has gone.
	removed = "removed"
	// coarsest is how far the time of a file may be behind the clock.
	coarsest = 2 * time.Second
)

// wrote notes what the dest of s now holds, for the next put.
func (c *cache) wrote(s *spec, content []byte, gone bool) {
	if c == nil {
		return
	}
	sum := made.Sum(content)
	c.mu.Lock()
	defer c.mu.Unlock()
	if last, _ := c.files[s.name].Get(s.destPath); gone || last != sum {
		c.files[s.name] = c.files[s.name].Apply(memkv.Change{Key: s.destPath, Value: sum, Deleted: gone})
	}
}

// remove saves which files are about to go. A missing file bears no stamp, and would come back from older keys.
func (c *cache) remove(changes []*change) {
	going := map[string][]memkv.Change{}
	for _, ch := range changes {
		if s := ch.unit.specs[0]; c != nil && ch.child != nil && ch.child.gone {
			going[s.name] = append(going[s.name], memkv.Change{Key: s.destPath, Value: removed})
		}
	}
	if len(going) == 0 {
		return
	}
	c.mu.Lock()
	for name, entry := range c.entries {
		resource, _, _ := strings.Cut(name, "\x00")
		entry.Files = entry.Files.Apply(going[resource]...)
		c.entries[name], c.unsaved = entry, true
	}
	c.mu.Unlock()
	if c.save() != nil {
		c.saveSoon() // which reports it
	}
}

// keeps reports whether the members' files are to stay as they are, because the cached keys
// behind their content are older. It fails for a newer file that confd has not written.
func (c *cache) keeps(members []*member, readings []backends.Reading) (bool, error) {
	if c == nil {
		return false, nil
	}
	var kept, missing *member
	for i, m := range members {
		for _, l := range readings[i].Layers {
			entry, ok := c.find(m.spec, l.Source)
			if !ok || !l.Unreachable() {
				continue
			}
			switch newer, err := m.newerThan(entry); {
			case err != nil:
				return false, during(status.Read, err)
			case newer:
				kept = m
			case absent(m.destPath):
				missing = m
			}
		}
	}
	if kept != nil && missing != nil && kept != missing {
		return false, during(status.Read, fmt.Errorf("%s: the store cannot be reached, and the cache is older than %s, so it cannot make %s to match; remove the one to have both made from the cache",
			missing.file, kept.dest, missing.dest))
	}
	if kept != nil {
		kept.logOnce(slog.LevelWarn, fmt.Sprintf("Leaving %s as it is, since it is newer than the cache", kept.dest))
	}
	return kept != nil, nil
}

func (m *member) newerThan(entry keycache.Entry) (bool, error) {
	sum, _ := entry.Files.Get(m.destPath)
	origin, err := stage.OriginOf(m.destPath)
	if errors.Is(err, fs.ErrNotExist) {
		return sum == removed, nil
	}
	if dest, err := stage.Compare(m.destPath, m.content); err != nil || !dest.Exists || dest.Same {
		return false, nil // staging deals with it
	}
	content, err := os.ReadFile(m.destPath)
	switch {
	case err != nil || made.Sum(content) == sum:
		return false, err
	case origin.Stamped:
		return true, nil
	case origin.Modified.Before(entry.AsOf.Add(-coarsest)):
		return false, nil
	}
	return false, fmt.Errorf("%s: the store cannot be reached, and %s is newer than the cache but is not known to be confd's; remove it to have it made from the cache", m.file, m.dest)
}
