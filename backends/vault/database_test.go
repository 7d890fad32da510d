package vault

import (
	"bufio"
	"fmt"
	"net"
	"testing"

	"github.com/confd/confd/internal/testserver"
)

// database is a real Redis, in which Vault makes users at the mount db.
type database struct {
	*testserver.Process
	v    *testserver.Vault
	port string
}

func startDatabase(t *testing.T, v *testserver.Vault) *database {
	db := &database{v: v, port: fmt.Sprint(testserver.Port(t))}
	db.Process = testserver.Start(t, testserver.Program(t, "redis-server"),
		"--bind", "127.0.0.1", "--port", db.port, "--dir", t.TempDir(), "--save", "", "--requirepass", "admin", "--user", "shop", "on")
	db.Await(func() error { return db.logIn("default", "admin") })
	v.Do("POST", "sys/mounts/db", object{"type": "database"})
	v.Do("POST", "db/config/redis", object{
		"plugin_name": "redis-database-plugin", "host": "127.0.0.1", "port": db.port, "username": "default", "password": "admin", "allowed_roles": "*",
	})
	return db
}

func (db *database) role(name, ttl, most string) {
	db.v.Do("POST", "db/roles/"+name, object{"db_name": "redis", "creation_statements": `["+@read"]`, "default_ttl": ttl, "max_ttl": most})
}

func (db *database) logIn(user, password string) error {
	conn, err := net.Dial("tcp", "127.0.0.1:"+db.port)
	if err != nil {
		return err
	}
	defer conn.Close()
	fmt.Fprintf(conn, "AUTH %s %s\r\n", user, password)
	if line, _ := bufio.NewReader(conn).ReadString('\n'); line != "+OK\r\n" {
		return fmt.Errorf("the answer to AUTH is %q", line)
	}
	return nil
}

// user reads the secret at key, wants it to work, and returns its user's name.
func (db *database) user(t *testing.T, b *backend, key string) string {
	t.Helper()
	got := keys(t, b, key)
	if err := db.logIn(got[key+"/username"], got[key+"/password"]); err != nil {
		t.Errorf("%s does not work: %v", key, err)
	}
	return got[key+"/username"]
}

// wantLeases counts the live users of a role.
func (db *database) wantLeases(t *testing.T, role string, want int) {
	t.Helper()
	if got := len(db.v.Do("LIST", "sys/leases/lookup/db/creds/"+role, nil)["data"].(object)["keys"].([]any)); got != want {
		t.Errorf("the role %s has %d users, want %d", role, got, want)
	}
}
