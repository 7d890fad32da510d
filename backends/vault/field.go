package vault

import (
	"context"
	"net/http"
	"path"
	"strconv"
	"strings"

	"github.com/confd/confd/memkv"
)

// readAsField looks for a root that is no secret and no folder in the secrets above it, nearest first.
// readErr is why the root itself could not be read. It stands unless a secret above accounts for the root.
func (w *walk) readAsField(ctx context.Context, t tree, readErr error) error {
	// An engine refuses a path that it does not have, as that of a field is.
	unknown := refused(readErr) == http.StatusNotFound
	if readErr != nil && !unknown && refused(readErr) != http.StatusForbidden {
		return readErr
	}
	for owner := path.Dir(t.root); len(owner) > len(t.base); owner = path.Dir(owner) {
		r, data, err := w.fetch(ctx, t, owner)
		known := owner == w.found.owner
		if err != nil {
			status := refused(err)
			if known || !t.closed(err) || unknown && status != http.StatusNotFound && status != http.StatusMethodNotAllowed {
				return err
			}
			continue
		}
		pairs := appendField(nil, w.prefix+endOfPrefix+owner, data, t.root[len(owner)+1:])
		if len(pairs) > 0 || known || unknown && r != nil && r.document == nil {
			w.pairs, w.found.owner = append(w.pairs, pairs...), owner
			return nil
		}
	}
	return readErr
}

// appendField adds what value holds at the path field, whose parts may be map keys with slashes of their own.
func appendField(pairs []memkv.Pair, name string, value any, field string) []memkv.Pair {
	for part, inner := range members(value) {
		name := name + beforeField + "/" + part
		if rest, ok := strings.CutPrefix(field, part+"/"); ok {
			pairs = appendField(pairs, name, inner, rest)
		} else if part == field || strings.HasPrefix(part, field+"/") {
			pairs = appendValue(pairs, name, inner)
			if _, isList := inner.([]any); isList {
				pairs = appendValue(pairs, name, members(inner))
			}
		}
	}
	return pairs
}

// members returns a map as it is, a list by index, and nothing for any other value.
func members(value any) map[string]any {
	list, isList := value.([]any)
	if !isList {
		fields, _ := value.(map[string]any)
		return fields
	}
	items := make(map[string]any, len(list))
	for i, item := range list {
		items[strconv.Itoa(i)] = item
	}
	return items
}
