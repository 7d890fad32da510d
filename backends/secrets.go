package backends

import (
	"slices"

	"github.com/confd/confd/memkv"
)

// Secrecy says which values of a source are secrets.
type Secrecy int

const (
	// AsMarked leaves it to [State.Secret].
	AsMarked Secrecy = iota
	// SomeSecret does too, for a store that is known to mark some. Where the marks are missing, all are secret.
	SomeSecret
	// AllSecret overrides the store.
	AllSecret
	// NoneSecret does too.
	NoneSecret
)

// among returns the secrets among keys, of which the store has marked some.
func (s Secrecy) among(keys, marked memkv.Snapshot) memkv.Snapshot {
	switch s {
	case AllSecret:
		return keys
	case NoneSecret:
		return memkv.Snapshot{}
	}
	return marked
}

// Secret reports whether the value that key has in r is a secret.
func (r Reading) Secret(key string) bool {
	for i, l := range r.Layers {
		if _, secret := l.Secrets.Get(key); secret {
			if winner(r.Layers[i+1:], key).Deleted {
				return true
			}
		}
	}
	return false
}

func (s State) secrets() memkv.Snapshot {
	if s.Secret == nil {
		return memkv.Snapshot{}
	}
	return memkv.New(slices.DeleteFunc(slices.Clone(s.Pairs), func(p memkv.Pair) bool { return !s.Secret(p.Key) }))
}

func secretChanges(changes []memkv.Change, isSecret func(string) bool) []memkv.Change {
	if isSecret == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(changes), func(c memkv.Change) bool { return !isSecret(c.Key) })
}

// secretsIn returns what w shows of a store's secrets.
func secretsIn(secrets memkv.Snapshot, w memkv.Window) memkv.Snapshot {
	if secrets.Len() == 0 {
		return memkv.Snapshot{}
	}
	return memkv.NewView(secrets, w).Snapshot()
}

func (v *view) findSecrets() {
	if v.current {
		v.secrets = secretsIn(v.store.secrets, v.window)
	}
}
