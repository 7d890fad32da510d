package template

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/confd/confd/internal/keypath"
	"github.com/confd/confd/memkv"
)

// A list is stored as the names 0 to n-1, which as text would put 10 before 2.

// isIndex reports whether name is a number with no sign or leading zero.
func isIndex(name string) bool {
	for i := range len(name) {
		if name[i] < '0' || name[i] > '9' {
			return false
		}
	}
	return len(name) == 1 || len(name) > 1 && name[0] != '0'
}

func compareIndexes(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) }

func allIndexes(names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return !isIndex(name) })
}

// isList reports whether names, which all differ, are exactly 0 to n-1.
func isList(names []string) bool {
	return len(names) > 0 && allIndexes(names) && slices.MaxFunc(names, compareIndexes) == strconv.Itoa(len(names)-1)
}

// needsListOrder reports whether names, some or all of those in dir, are a list's and out of its order.
func (r *run) needsListOrder(dir string, names []string) bool {
	if !allIndexes(names) || slices.IsSortedFunc(names, compareIndexes) {
		return false
	}
	if isList(names) {
		return true
	}
	dir = keypath.Folder(path.Clean(dir))
	all := append(r.Keys.List(dir), r.Keys.ListDirs(dir)...) // List leaves out the folders at the top
	slices.Sort(all)
	return isList(slices.Compact(all))
}

// orderPairs puts the items of each list in found in order. Found is in key order, and its keys share their first at bytes, a folder.
func (r *run) orderPairs(found pairs, at int) {
	if len(found) < 2 || !slices.ContainsFunc(found, func(p memkv.Pair) bool { return hasLongIndex(p.Key[at:]) }) {
		return
	}
	nameOf := func(p memkv.Pair) string {
		name, _, _ := strings.Cut(p.Key[at:], "/")
		return name
	}
	var names []string
	for start, end := 0, 0; start < len(found); start = end {
		name := nameOf(found[start])
		inner := at + len(name) + 1
		for end = start + 1; end < len(found) && inner <= len(found[start].Key) && strings.HasPrefix(found[end].Key, found[start].Key[:inner]); {
			end++
		}
		r.orderPairs(found[start:end], inner)
		names = append(names, name)
	}
	if r.needsListOrder(found[0].Key[:at], slices.Compact(names)) {
		slices.SortStableFunc(found, func(a, b memkv.Pair) int { return compareIndexes(nameOf(a), nameOf(b)) })
	}
}

// hasLongIndex reports whether a name in key starts with two digits, without which the two orders agree.
func hasLongIndex(key string) bool {
	for i := 0; i+1 < len(key); i++ {
		if key[i]-'0' <= 9 && key[i+1]-'0' <= 9 && (i == 0 || key[i-1] == '/') {
			return true
		}
	}
	return false
}
