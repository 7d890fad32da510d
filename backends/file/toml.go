package file

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"

	"github.com/confd/confd/internal/tomlfile"
)

func (d *document) readTOML(text []byte) error {
	if len(text) > maxTOMLSize {
		return d.errorf(lineAt(text, maxTOMLSize), tooMuchTOML)
	}
	if at := overweightTOML(text, maxValues-d.values); at >= 0 {
		return d.errorf(lineAt(text, at), tooManyMarks)
	}
	table, err := tomlfile.ParseVerbatim(d.path, text)
	if err != nil {
		return err
	}
	d.blank = len(table.Entries()) == 0
	for _, e := range table.Entries() {
		if err := d.flattenTOML(path.Join("/", e.Key), e.Value()); err != nil {
			return e.Errorf("%w", err)
		}
	}
	return nil
}

func (d *document) flattenTOML(key string, value any) error {
	if err := d.spend(key); err != nil {
		return err
	}
	switch value := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			if err := d.flattenTOML(path.Join(key, name), value[name]); err != nil {
				return err
			}
		}
		return nil
	case []map[string]any:
		return flattenTOMLList(d, key, value)
	case []any:
		return flattenTOMLList(d, key, value)
	}
	d.entries = append(d.entries, entry{key: key, value: fmt.Sprint(value)})
	return nil
}

func flattenTOMLList[T any](d *document, key string, items []T) error {
	for i, item := range items {
		if err := d.flattenTOML(path.Join(key, strconv.Itoa(i)), item); err != nil {
			return err
		}
	}
	return nil
}
