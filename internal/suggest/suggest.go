// Package suggest finds the name that a mistyped one was meant to be.
package suggest

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the known name closest to typed, or "" if none is close.
func Nearest(typed string, known []string) string {
	best, least := "", max(2, len(typed)/3)+1
	for _, name := range known {
		d := levenshtein.ComputeDistance(strings.ToLower(typed), strings.ToLower(name))
		if d < least && d < len(typed) {
			best, least = name, d
		}
	}
	return best
}
