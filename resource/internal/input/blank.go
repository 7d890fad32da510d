package input

import (
	"fmt"
	"strings"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/stage"
	"github.com/confd/confd/resource/internal/spec"
	"github.com/confd/confd/resource/internal/state"
)

// filled returns the next [state.Source.Filled]. It fails if a key has lost its content since past.
func filled(s *spec.Resource, l backends.Layer, past state.Source) (string, error) {
	if past.Store != storeOf(l.Source) {
		past.Filled = ""
	}
	if !l.Blanks.Known || l.Keys.Len() == 0 {
		return past.Filled, nil
	}
	had := map[string]bool{}
	for sum := range strings.FieldsSeq(past.Filled) {
		had[sum] = true
	}
	var sums []string
	for key := range l.Keys.Prefixed("") {
		sum := stage.Sum([]byte(key))[:12]
		if _, blank := l.Blanks.Keys.Get(key); !blank {
			sums = append(sums, sum)
		} else if had[sum] {
			return "", fmt.Errorf("%s: the file of the key %s has lost its content, as after a failed write, so this resource's files are held; "+
				"restore it, or write a single newline for an empty value", s.File, key)
		}
	}
	return strings.Join(sums, " "), nil
}
