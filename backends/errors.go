package backends

import "errors"

// These are the kinds of failure that confd treats apart. A backend gives one with [Mark].
var (
	// ErrRefused says that the store has answered, and has refused the credentials or the access.
	// No cache stands in for such a store.
	ErrRefused = errors.New("refused by the store")
	// ErrOutOfRange, in [State.Failed], says that the store can have no keys under the prefix,
	// as when Vault has no such mount. A scope does without it if another layer can have them.
	ErrOutOfRange = errors.New("outside the store")
	// ErrUnknownGroup, in [State.Failed], says that the prefix names a group which has no members
	// and may be a typing mistake, or that its keys may have been lost. A scope with AllowEmpty takes it for empty.
	ErrUnknownGroup = errors.New("no such group")
)

// Mark returns an error that reads as err does, and for [errors.Is] is also kind.
func Mark(kind, err error) error { return marked{err, kind} }

type marked struct {
	error
	kind error
}

func (m marked) Unwrap() []error { return []error{m.error, m.kind} }
