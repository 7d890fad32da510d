package redis

import (
	"slices"
	"strings"

	"github.com/confd/confd/memkv"
)

// A pair's name tells a string from a hash's field, because a resource sees a
// hash only by asking for exactly that hash.
const (
	stringMark = "s"
	hashMark   = "h"
	fieldMark  = "\x00"
)

func stringName(name string) string       { return stringMark + name }
func fieldName(hash, field string) string { return hashMark + hash + fieldMark + field }

type layout struct{ separator string }

// target is a prefix in Redis's terms. It fetches the string or hash named root
// or, if there is neither, the strings whose names start with folder.
type target struct{ prefix, root, folder string }

// name returns what Redis calls key.
func (l layout) name(key string) string {
	if l.separator == "/" {
		return key
	}
	return strings.ReplaceAll(strings.TrimPrefix(key, "/"), "/", l.separator)
}

func (l layout) target(prefix string) target {
	root := l.name(strings.TrimSuffix(prefix, "/*"))
	if prefix == "/" {
		return target{prefix, root, ""} // every name, however it starts
	}
	return target{prefix, root, root + l.separator}
}

func (l layout) targets(prefixes []string) []target {
	targets := make([]target, len(prefixes))
	for i, prefix := range prefixes {
		targets[i] = l.target(prefix)
	}
	return targets
}

// folders returns how the names below the keys begin.
func (l layout) folders(keys []string) stems {
	var all []string
	for _, t := range l.targets(keys) {
		all = append(all, t.folder)
	}
	return newStems(all)
}

func (l layout) Spans(prefix string) []memkv.Span {
	t := l.target(prefix)
	return []memkv.Span{
		{Text: stringName(t.root), Exact: true},
		{Text: fieldName(t.root, ""), Fallback: true},
		{Text: stringName(t.folder), Fallback: true},
	}
}

func (l layout) Key(name string) string {
	key, isString := strings.CutPrefix(name, stringMark)
	if !isString {
		key = strings.Replace(strings.TrimPrefix(name, hashMark), fieldMark, "/", 1)
	}
	if key = strings.ReplaceAll(key, l.separator, "/"); !strings.HasPrefix(key, "/") {
		key = "/" + key
	}
	return key
}

// stems is a sorted set of beginnings of names, none of which begins another.
type stems []string

func newStems(all []string) stems {
	var s stems
	for _, stem := range slices.Sorted(slices.Values(all)) {
		if !s.match(stem) {
			s = append(s, stem)
		}
	}
	return s
}

// stemsOf covers every name that the targets may fetch.
func stemsOf(targets []target) stems {
	var all []string
	for _, t := range targets {
		all = append(all, t.root, t.folder)
	}
	return newStems(all)
}

func (s stems) match(name string) bool {
	i, found := slices.BinarySearch(s, name)
	return found || i > 0 && strings.HasPrefix(name, s[i-1])
}

// common returns what all of s begin with.
func (s stems) common() string {
	first, last := s[0], s[len(s)-1]
	for !strings.HasPrefix(last, first) {
		first = first[:len(first)-1]
	}
	return first
}

// pattern matches every name that s does, and as few others as one pattern can.
func (s stems) pattern() string {
	common := s.common()
	if len(s) == 1 {
		return startingWith(common)
	}
	class := []byte{'['}
	for i, stem := range s {
		if next := stem[len(common)]; i == 0 || next != s[i-1][len(common)] {
			class = append(class, '\\', next)
		}
	}
	return strings.TrimSuffix(startingWith(common), "*") + string(class) + "]*"
}

// startingWith returns the pattern for names that start with the literal stem.
func startingWith(stem string) string {
	return strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`).Replace(stem) + "*"
}
