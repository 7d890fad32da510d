package backends

import (
	"errors"
	"slices"

	"github.com/confd/confd/internal/keypath"
)

// failure goes through the prefixes of sh that state lacks. Those that it cannot do without are added
// to failed, and err is the first. Outside has those that it leaves to other layers, where may allows that.
func (sh share) failure(state State, failed map[string]error, may func(prefix string) bool) (outside map[string]error, err error) {
	for _, prefix := range sh.prefixes {
		switch cause := state.Failed[prefix]; {
		case cause == nil, sh.allowEmpty && errors.Is(cause, ErrUnknownGroup):
		case sh.layered && errors.Is(cause, ErrOutOfRange) && may(prefix):
			if outside == nil {
				outside = map[string]error{}
			}
			outside[prefix] = cause
		default:
			if failed[prefix] = cause; err == nil {
				err = cause
			}
		}
	}
	return outside, err
}

// mounted renames the prefixes of errs as the scope names them.
func (sh share) mounted(errs map[string]error) map[string]error {
	if sh.mount == "" || len(errs) == 0 {
		return errs
	}
	renamed := map[string]error{}
	for prefix, err := range errs {
		renamed[sh.mount+prefix] = err
	}
	return renamed
}

// failUnheld fails each layer that has left a path to the others, if none of them can hold it either.
func failUnheld(layers []Layer) {
	for i, l := range layers {
		for path, err := range l.outside {
			if !slices.ContainsFunc(layers, func(other Layer) bool { return other.canHold(path) }) {
				layers[i].Loaded, layers[i].Err, layers[i].partial = false, err, true
			}
		}
	}
}

func (l Layer) canHold(path string) bool {
	mount := l.Source.mount()
	return l.outside[path] == nil && (keypath.Within(path, mount) || keypath.Within(mount, path))
}
