package file

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/memkv"
)

// maxHints keeps a large file of "yes" and "no" from flooding the log.
const maxHints = 20

// merge lays the documents over each other, and warns of what may surprise under the prefixes.
func (b *backend) merge(documents []*document, prefixes []string) backends.State {
	type source struct {
		*entry
		document, index int32
	}
	if len(documents) == 0 {
		b.warnOnce("", "The file backend has no file to read, so there are no keys; check -file and -filter")
	}
	count := 0
	for _, d := range documents {
		if count += len(d.entries); d.warning != "" {
			b.warnOnce(d.warning, d.warning)
		}
	}
	sources := make([]source, 0, count)
	for n, d := range documents {
		for i := range d.entries {
			sources = append(sources, source{&d.entries[i], int32(n), int32(i)})
		}
	}
	// The last of equal keys sorts first, and so is the one that stays.
	slices.SortFunc(sources, func(x, y source) int {
		return cmp.Or(strings.Compare(x.key, y.key), int(y.document-x.document), int(y.index-x.index))
	})
	sources = slices.CompactFunc(sources, func(x, y source) bool { return x.key == y.key })
	pairs := make([]memkv.Pair, len(sources))
	hints := 0
	for i, s := range sources {
		pairs[i] = memkv.Pair{Key: s.name(), Value: s.value}
		if s.hint != noHint && fetched(s.key, prefixes) && b.first(s.key) {
			if hints++; hints <= maxHints {
				b.log.Warn(fmt.Sprintf("Key %s (%s:%d) %s", s.key, documents[s.document].path, s.line, s.hint.advice()))
			}
		}
	}
	if hints > maxHints {
		b.log.Warn(fmt.Sprintf("Another %d keys have values that differ from what was typed; use -file-verbatim to keep them as typed", hints-maxHints))
	}
	return backends.State{Pairs: pairs}
}

func fetched(key string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

func (b *backend) warnOnce(subject, message string) {
	if b.first(subject) {
		b.log.Warn(message)
	}
}

// first reports whether subject has not come up before.
func (b *backend) first(subject string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	told := b.told[subject]
	b.told[subject] = true
	return !told
}
