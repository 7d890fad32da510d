package template

import (
	"maps"
	"slices"
)

// withLeaves returns a deep copy of the lists and maps in value, with change applied to all else.
// Value must have been weighed, or decoded.
func withLeaves(value any, change func(any) any) any {
	switch v := value.(type) {
	case map[string]any:
		v = maps.Clone(v)
		for name, item := range v {
			v[name] = withLeaves(item, change)
		}
		return v
	case []any:
		v = slices.Clone(v)
		for i, item := range v {
			v[i] = withLeaves(item, change)
		}
		return v
	case [][]any:
		v = slices.Clone(v)
		for i, item := range v {
			v[i] = withLeaves(item, change).([]any)
		}
		return v
	}
	return change(value)
}
