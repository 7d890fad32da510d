//go:build !minimal || pgp

package template

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
)

// testKey is a PGP key made for one test.
type testKey struct {
	t      *testing.T
	entity *openpgp.Entity
}

func newKey(t *testing.T) testKey {
	entity, err := openpgp.NewEntity("test", "", "", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA})
	check(t, err)
	return testKey{t, entity}
}

func (k testKey) armored(blockType string) string {
	var out strings.Builder
	w, err := armor.Encode(&out, blockType, nil)
	check(k.t, err)
	if blockType == openpgp.PublicKeyType {
		check(k.t, k.entity.Serialize(w))
	} else {
		check(k.t, k.entity.SerializePrivateWithoutSigning(w, nil))
	}
	check(k.t, w.Close())
	return out.String()
}

func loadText(t *testing.T, content string) (*Keyring, error) {
	path := filepath.Join(t.TempDir(), "ring.asc")
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return LoadKeyring(path)
}

func (k testKey) compile(source string) *Template {
	ring, err := loadText(k.t, k.armored(openpgp.PrivateKeyType))
	check(k.t, err)
	tmpl, err := Compile("t.tmpl", []byte(source), Options{Keyring: ring})
	check(k.t, err)
	return tmpl
}

func (k testKey) encrypt(data []byte) []byte {
	var out bytes.Buffer
	w, err := openpgp.Encrypt(&out, []*openpgp.Entity{k.entity}, nil, nil, nil)
	check(k.t, err)
	_, err = w.Write(data)
	check(k.t, err)
	check(k.t, w.Close())
	return out.Bytes()
}

// seal returns plain as it is kept in a store.
func (k testKey) seal(plain string) string {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, err := io.WriteString(w, plain)
	check(k.t, err)
	check(k.t, w.Close())
	return base64.StdEncoding.EncodeToString(k.encrypt(zipped.Bytes()))
}

func TestDecrypt(t *testing.T) {
	key := newKey(t)
	a, b := key.seal("one"), key.seal("two")
	in := input("/s/a", a, "/s/b", b, "/wrapped", a[:76]+"\n"+a[76:]+"\n")
	byStoredText := "[one two]"
	if b < a {
		byStoredText = "[two one]"
	}
	wantOutput(t, key.compile(`{{cgetvs "/s/*"}}`), in, byStoredText)
	wantOutput(t, key.compile(`{{reverse (cgets "/s/*")}} {{cgetv "/wrapped"}} {{cgets "/no"}} {{getv "/s/a"}}`), in,
		"[{/s/a one} {/s/b two}] one [] "+a)
	wantError(t, key.compile(`{{cgetv "/no"}}`), in, `cgetv: key "/no" does not exist`)
}

func TestUndecryptableValues(t *testing.T) {
	key := newKey(t)
	encode := base64.StdEncoding.EncodeToString
	tampered, err := base64.StdEncoding.DecodeString(key.seal("hunter2"))
	check(t, err)
	tampered[len(tampered)-2] ^= 1 // in the integrity check, past the end of the gzip data
	for want, value := range map[string]string{
		"is not base64":                           "hunter2",
		"is not a PGP message":                    encode([]byte("hunter2")),
		"cannot be decrypted by any key":          newKey(t).seal("hunter2"),
		"is damaged, or was not compressed":       encode(key.encrypt([]byte("hunter2 hunter2"))),
		"is damaged":                              encode(tampered),
		"unpacks to more than the limit of 1 MiB": key.seal(strings.Repeat("hunter2", 1<<18)),
	} {
		for _, function := range []string{"cget", "cgetv", "cgets", "cgetvs"} {
			tmpl := key.compile(`{{` + function + ` "/s"}}`)
			tmpl.maxBytes = 1 << 20
			message := wantError(t, tmpl, input("/s", value), function+`: the value of "/s" `+want)
			if strings.Contains(message, "hunter") || strings.Contains(message, value) {
				t.Errorf("shows a value: %s", message)
			}
		}
	}
}

func TestLoadKeyring(t *testing.T) {
	key := newKey(t)
	secret := key.armored(openpgp.PrivateKeyType)
	if _, err := loadText(t, "\ufeff"+strings.ReplaceAll(secret, "\n", "\r\n")); err != nil {
		t.Errorf("as saved on Windows: %v", err)
	}
	check(t, key.entity.EncryptPrivateKeys([]byte("pass"), nil))
	for content, want := range map[string]string{
		"":                                  "ring.asc: not an armored PGP keyring; export",
		secret[:100]:                        "ring.asc: not an armored PGP keyring; export",
		key.armored(openpgp.PublicKeyType):  "ring.asc: the keyring holds no secret key; export",
		key.armored(openpgp.PrivateKeyType): "ring.asc: the secret key has a passphrase; remove",
	} {
		if _, err := loadText(t, content); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := LoadKeyring(filepath.Join(t.TempDir(), "absent")); err == nil || !strings.Contains(err.Error(), "absent") {
		t.Errorf("got %v, want the path", err)
	}
}
