// Package lazy keeps work that most runs never need out of the start of the program.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp returns a function that compiles pattern when it is first called.
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
