package dirwatch

import (
	"path/filepath"
	"slices"
	"strings"
)

var (
	// generations are the names by which the kubelet swaps a ConfigMap or Secret.
	generations = []string{dataLink, dataLink + "_tmp", "..[0-9][0-9][0-9][0-9]_*"}
	leftovers   = []string{
		"..*", "*~", ".*.sw?", ".#*", "#*#", // Kubernetes, vim, Emacs
		".*.kate-swp", "*___jb_???___", ".goutputstream-*", ".DS_Store", "._*",
	}
	// backups are leftovers whose names people also choose.
	backups = []string{"*.bak", "*.save"}
)

// ignores reports whether an entry of a folder is some program's scratch file.
func (t Tree) ignores(name string) bool {
	return workFile(name) || matchesAny(name, leftovers) || t.Wants == nil && matchesAny(name, backups)
}

// IsLeftover reports whether a file's name is one that editors and desktops leave in a folder.
func IsLeftover(name string) bool { return Tree{}.ignores(name) }

func workFile(name string) bool {
	return strings.HasPrefix(name, ".") && strings.Contains(name, ".confd-")
}

func matchesAny(name string, patterns []string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		ok, _ := filepath.Match(pattern, name)
		return ok
	})
}
