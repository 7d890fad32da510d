//go:build !minimal || pgp

package template

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/ProtonMail/go-crypto/openpgp"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"
	"github.com/ProtonMail/go-crypto/openpgp/packet"

	"github.com/confd/confd/internal/textfile"
)

// Keyring holds PGP secret keys. Any number of templates may share one.
type Keyring struct {
	keys openpgp.EntityList
}

// LoadKeyring reads an armored PGP keyring, which must hold a secret key that has no passphrase.
func LoadKeyring(path string) (*Keyring, error) {
	const export = "export one with gpg --armor --export-secret-keys"
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the keyring: %w; check -secret-keyring", err)
	}
	var keys openpgp.EntityList
	if data, err = textfile.Decode(data); err == nil {
		keys, err = openpgp.ReadArmoredKeyRing(bytes.NewReader(data))
	}
	if err != nil { // its text may quote the file
		return nil, fmt.Errorf("%s: not an armored PGP keyring; %s", path, export)
	}
	var secret []*packet.PrivateKey
	for _, entity := range keys {
		secret = append(secret, entity.PrivateKey)
		for _, sub := range entity.Subkeys {
			secret = append(secret, sub.PrivateKey)
		}
	}
	secret = slices.DeleteFunc(secret, func(k *packet.PrivateKey) bool { return k == nil || k.Dummy() })
	switch {
	case len(secret) == 0:
		return nil, fmt.Errorf("%s: the keyring holds no secret key; %s", path, export)
	case !slices.ContainsFunc(secret, func(k *packet.PrivateKey) bool { return !k.Encrypted }):
		return nil, fmt.Errorf("%s: the secret key has a passphrase; remove it with gpg --passwd and export the key again", path)
	}
	return &Keyring{keys}, nil
}

// decrypt undoes base64 of PGP of gzip. A fault's cause continues "the value of KEY".
func (k *Keyring) decrypt(value string, limit int) (string, *fault) {
	const encode = "store the output of gzip | gpg --encrypt | base64"
	sealed, err := base64.StdEncoding.DecodeString(value)
	if err != nil {
		return "", &fault{"is not base64", encode}
	}
	message, err := openpgp.ReadMessage(bytes.NewReader(sealed), k.keys, nil, nil)
	if errors.Is(err, pgperrors.ErrKeyIncorrect) {
		return "", &fault{"cannot be decrypted by any key in the keyring", "encrypt it for one of them"}
	} else if err != nil {
		return "", &fault{"is not a PGP message", encode}
	}
	// gzip reads to the end of the message, which is where PGP checks its integrity.
	var plain []byte
	unzipped, err := gzip.NewReader(message.UnverifiedBody)
	if err == nil {
		plain, err = io.ReadAll(io.LimitReader(unzipped, int64(limit)+1))
	}
	switch {
	case err != nil:
		return "", &fault{"is damaged, or was not compressed with gzip", encode}
	case len(plain) > limit:
		return "", &fault{fmt.Sprintf("unpacks to more than the limit of %d MiB", limit>>20), "store a smaller one"}
	}
	return string(plain), nil
}
