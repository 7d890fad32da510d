// Package keypath compares keys as paths.
package keypath

import (
	"slices"
	"strings"
)

// Within reports whether key is folder or lies under it: /app/db is within /app, and /apple is not.
func Within(key, folder string) bool {
	rest, ok := strings.CutPrefix(key, strings.TrimSuffix(folder, "/"))
	return ok && (rest == "" || rest[0] == '/')
}

// Folder returns how the keys under key begin: /app/ for /app, and / for /.
func Folder(key string) string { return strings.TrimSuffix(key, "/") + "/" }

// CommonStart returns the prefix that begins all the others, or else their nearest
// common folder. There must be at least one.
func CommonStart(prefixes []string) string {
	start, last := slices.Min(prefixes), slices.Max(prefixes)
	for !strings.HasPrefix(last, start) {
		start = start[:strings.LastIndexByte(start[:len(start)-1], '/')+1]
	}
	return start
}
