package testserver

import (
	"bufio"
	"fmt"
	"net"
)

// PKI mounts a root CA at pki, with a role "web" for names under example.com. It returns the CA's certificate.
func (v *Vault) PKI() string {
	v.t.Helper()
	v.Do("POST", "sys/mounts/pki", map[string]any{"type": "pki", "config": map[string]any{"max_lease_ttl": "8760h"}})
	root := v.Do("POST", "pki/root/generate/internal", map[string]any{"common_name": "test root", "key_type": "ec", "ttl": "8760h"})
	v.Do("POST", "pki/roles/web", map[string]any{"allowed_domains": "example.com", "allow_subdomains": true, "key_type": "ec", "max_ttl": "72h"})
	return root["data"].(map[string]any)["certificate"].(string)
}

// Issued counts the certificates of the PKI, but for its root.
func (v *Vault) Issued() int {
	v.t.Helper()
	return len(v.Do("LIST", "pki/certs", nil)["data"].(map[string]any)["keys"].([]any)) - 1
}

// Database is a real Redis, in which Vault makes users.
type Database struct {
	*Process
	Vault *Vault
	mount string
	port  string
}

// StartDatabase starts one, and mounts an engine for it. It has the user "shop" for a static role.
func (v *Vault) StartDatabase(mount string) *Database {
	v.t.Helper()
	db := &Database{Vault: v, mount: mount, port: fmt.Sprint(Port(v.t))}
	db.Process = Start(v.t, Program(v.t, "redis-server"),
		"--bind", "127.0.0.1", "--port", db.port, "--dir", v.t.TempDir(), "--save", "", "--requirepass", "admin", "--user", "shop", "on")
	db.Await(func() error { return db.LogIn("default", "admin") })
	v.Do("POST", "sys/mounts/"+mount, map[string]any{"type": "database"})
	v.Do("POST", mount+"/config/redis", map[string]any{
		"plugin_name": "redis-database-plugin", "host": "127.0.0.1", "port": db.port, "username": "default", "password": "admin", "allowed_roles": "*",
	})
	return db
}

// Role makes a role whose users last for ttl, and at most that long with renewals.
func (db *Database) Role(name, ttl, most string) {
	db.Vault.Do("POST", db.mount+"/roles/"+name, map[string]any{"db_name": "redis", "creation_statements": `["+@read"]`, "default_ttl": ttl, "max_ttl": most})
}

// LogIn returns nil if Redis takes the password.
func (db *Database) LogIn(user, password string) error {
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

// Users counts the live users of a role.
func (db *Database) Users(role string) int {
	answer, err := db.Vault.Try("LIST", "sys/leases/lookup/"+db.mount+"/creds/"+role, nil)
	if err != nil { // as for an empty list
		return 0
	}
	return len(answer["data"].(map[string]any)["keys"].([]any))
}
