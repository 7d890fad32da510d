package vault

import (
	"errors"
	"fmt"
	"slices"

	"github.com/confd/confd/backends"
)

// checkNotWiped fails if the prefix, which has no keys in m, had some in an earlier mount at that path.
// The store's history cannot show that: it must not depend on which mounts are read.
func (w *walk) checkNotWiped(m mount, onlyMount bool) error {
	replaced := func(had mount) bool { return had.key == m.key && had.uuid != m.uuid }
	if w.found.cluster != w.b.cluster || !slices.ContainsFunc(w.found.filled, replaced) {
		return nil
	}
	lost := fmt.Sprintf("the mount %s was disabled and enabled again, and has lost the secrets under %s; write them again or, if that is intended,", m.key, w.prefix)
	if !onlyMount {
		return errors.New(lost + " restart confd")
	}
	// With this mark, allow_empty takes the whole prefix to be empty.
	return backends.Mark(backends.ErrUnknownGroup, errors.New(lost+" set allow_empty = true or restart confd"))
}
