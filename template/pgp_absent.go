//go:build minimal && !pgp

package template

import "errors"

// Keyring holds PGP secret keys. This build cannot load one.
type Keyring struct{}

// LoadKeyring says how to get a build that has PGP.
func LoadKeyring(string) (*Keyring, error) {
	return nil, errors.New("-secret-keyring needs PGP, which this build leaves out; use the full build, or build with -tags minimal,pgp")
}

func (*Keyring) decrypt(string, int) (string, *fault) {
	return "", &fault{"cannot be decrypted by this build", "build with -tags minimal,pgp"}
}
