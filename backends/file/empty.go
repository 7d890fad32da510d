package file

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// ErrEmpty is in the error for a file that holds nothing but white space, as a failed write leaves it.
var ErrEmpty = errors.New("the file is empty")

// refuseEmpty fails for the first empty file that is no placeholder.
func (b *backend) refuseEmpty(documents []*document) error {
	if !slices.ContainsFunc(documents, func(d *document) bool { return d.empty }) {
		return nil
	}
	known := b.known()
	anyContent := slices.ContainsFunc(documents, func(d *document) bool { return !d.empty })
	var filled []string // the paths of -file under which there are keys
	for _, root := range b.tree.Paths {
		if slices.ContainsFunc(documents, func(d *document) bool { return len(d.entries) > 0 && within(d.path, root) }) {
			filled = append(filled, root)
		}
	}
	// Hidden files come last, or the error would blame .gitkeep for the file beside it.
	shown := slices.DeleteFunc(slices.Clone(documents), isHidden)
	for _, d := range append(shown, documents...) {
		switch old := known[d.path]; {
		case !d.empty, d.path == os.DevNull:
			continue
		case slices.Contains(b.tree.Paths, d.path), old != nil && len(old.entries) > 0:
		case slices.ContainsFunc(filled, func(root string) bool { return within(d.path, root) }):
			continue
		case anyContent && (old != nil && old.empty || isHidden(d)):
			continue // a known placeholder, or one such as .gitkeep, does not keep "{}" from meaning no keys
		}
		nothing := "{}"
		if isTOML(d.path) || isDotenv(d.path) {
			nothing = "a comment"
		}
		return fmt.Errorf("%s: %w, as after a failed write; restore its content, or write %s in it to mean no keys", d.path, ErrEmpty, nothing)
	}
	return nil
}

func isHidden(d *document) bool { return strings.HasPrefix(filepath.Base(d.path), ".") }

func within(path, root string) bool {
	rest, err := filepath.Rel(root, path)
	return err == nil && filepath.IsLocal(rest)
}
