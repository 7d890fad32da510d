package template

import (
	"slices"
	text "text/template"

	"github.com/confd/confd/memkv"
)

// listFuncs change their argument, as the original confd's do. Their sort is
// not stable, because ties must fall as they do there.
func (t *Template) listFuncs() text.FuncMap {
	return text.FuncMap{"reverse": t.reverse, "sortByLength": sortByLength, "sortKVByLength": sortKVByLength}
}

func (t *Template) reverse(list any) any {
	switch l := list.(type) {
	case []string:
		slices.Reverse(l)
	case []memkv.Pair:
		slices.Reverse(l)
	case pairs:
		t.hint(hintReverse, "reverse", "", func() fault {
			return fault{"the result of gets is not reversed", "range over reverse (ls DIR), and call getv for each name"}
		})
	case []any, []int:
		t.hint(hintReverse, "reverse", "", func() fault {
			return fault{"only a list of strings can be reversed, so this list is unchanged", "write sprig_reverse"}
		})
	}
	return list
}

func sortByLength(list []string) []string {
	slices.SortFunc(list, func(a, b string) int { return len(a) - len(b) })
	return list
}

func sortKVByLength(list []memkv.Pair) []memkv.Pair {
	slices.SortFunc(list, func(a, b memkv.Pair) int { return len(a.Key) - len(b.Key) })
	return list
}
