package spec

import (
	"fmt"
	"path"
	"strings"

	"github.com/confd/confd/memkv"
)

// MissingKeys is the failure of required_keys.
type MissingKeys struct{ error }

// Lacks returns the first of required_keys that matches no key, or "".
// The program's environment requires a key below each of them.
func (s *Resource) Lacks(keys memkv.Snapshot) string {
	if s.environment {
		return s.emptyRoot(keys)
	}
	for _, pattern := range s.requiredKeys {
		if found, _ := keys.Glob(pattern); len(found) == 0 && !keys.IsMarker(pattern) { // patterns were checked at load
			return pattern
		}
	}
	return ""
}

// CheckRequired returns why keys do not satisfy required_keys, or nil.
func (s *Resource) CheckRequired(keys memkv.Snapshot) error {
	pattern := s.Lacks(keys)
	if pattern == "" {
		return nil
	}
	if s.environment {
		return s.emptyRootError(keys, pattern)
	}
	hint := "the file stays as it is until one does"
	if below, _ := keys.Glob(pattern + "/*"); len(below) > 0 {
		hint = fmt.Sprintf("for the keys inside that folder, write %q", pattern+"/*")
	} else if rest, ok := strings.CutPrefix(pattern, path.Join("/", s.Scope.Prefix)+"/"); ok {
		hint = fmt.Sprintf("patterns leave out the prefix, so perhaps write %q", "/"+rest)
	}
	return MissingKeys{fmt.Errorf("%s: no key matches %q of required_keys; %s", s.At("required_keys"), pattern, hint)}
}
