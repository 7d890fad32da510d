package vault

import (
	"strings"
	"testing"

	"github.com/confd/confd/internal/testserver"
)

type database struct{ *testserver.Database }

func startDatabase(v *testserver.Vault) database { return database{v.StartDatabase("db")} }

// user reads the secret at key, wants it to work, and returns its user's name.
func (db database) user(t *testing.T, b *backend, key string) string {
	t.Helper()
	got := keys(t, b, key)
	if err := db.LogIn(got[key+"/username"], got[key+"/password"]); err != nil {
		t.Errorf("%s does not work: %v", key, err)
	}
	return got[key+"/username"]
}

// wantLeases counts the live users of a role.
func (db database) wantLeases(t *testing.T, role string, want int) {
	t.Helper()
	if got := db.Users(role); got != want {
		t.Errorf("the role %s has %d users, want %d", role, got, want)
	}
}

func TestPlaceholdersMakeNoUser(t *testing.T) {
	t.Parallel()
	v := testserver.StartVault(t, testserver.VaultOptions{})
	db, ca := startDatabase(v), v.PKI()
	db.Role("app", "1h", "2h")
	v.Put("/secret/app", object{"value": "real"})
	config := asRoot(v)
	config.Placeholders = true
	b := open(t, config)
	if got := keys(t, b, "/db/creds/app"); got["/db/creds/app/username"] != placeholder || got["/db/creds/app/password"] != placeholder {
		t.Errorf("the keys are %v", got)
	}
	wantKeys(t, b, "/db/creds/app/password", values{"/db/creds/app/password": placeholder})
	keys(t, b, "/db/creds")
	db.wantLeases(t, "app", 0)
	wantKeys(t, b, "/secret/app", values{"/secret/app": "real"})
	if got := keys(t, b, "/pki/ca/pem")["/pki/ca/pem"]; strings.TrimSpace(got) != strings.TrimSpace(ca) {
		t.Errorf("the CA is %q", got)
	}
}
