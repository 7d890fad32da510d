// Package nodelist handles the addresses that -node and the stores' own variables give.
package nodelist

import (
	"strings"
	"unicode"
)

// Split returns the addresses in lists, which commas or spaces part.
func Split(lists ...string) []string {
	return strings.FieldsFunc(strings.Join(lists, ","), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}
