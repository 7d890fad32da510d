package vault

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/vault/api"
)

// placeholder stands for each field of a credential that is not made.
const placeholder = "CONFD-PLACEHOLDER-NOT-FROM-VAULT"

// inertEngines make nothing when they are read, and neither do the others under inertFolders.
var (
	inertEngines = []string{"cubbyhole", "ns_cubbyhole", "identity", "ns_identity", "pki", "ssh", "system", "ns_system", "token", "totp", "transit"}
	inertFolders = []string{"config", "role", "roles", "static-cred", "static-creds", "static-role", "static-roles"}
)

// credentialFields has the fields of the credential that each engine makes at MOUNT/creds/ROLE.
var credentialFields = map[string][]string{
	"alicloud":     {"access_key", "secret_key", "security_token"},
	"aws":          {"access_key", "secret_key", "security_token", "session_token"},
	"azure":        {"client_id", "client_secret"},
	"consul":       {"accessor", "token"},
	"database":     {"username", "password"},
	"ldap":         {"username", "password"},
	"mongodbatlas": {"public_key", "private_key"},
	"nomad":        {"accessor_id", "secret_id"},
	"openldap":     {"username", "password"},
	"rabbitmq":     {"username", "password"},
	"terraform":    {"token", "token_id"},
}

// mayMake reports whether a read of key may make a credential.
func (m mount) mayMake(key string) bool {
	folder, _, _ := strings.Cut(strings.TrimPrefix(key, m.key+"/"), "/")
	return !m.kv && !slices.Contains(inertEngines, m.engine) && !slices.Contains(inertFolders, folder)
}

// standIn returns what takes the place of a read that may make a credential. For an engine that
// is not known, the fields are not either, so key is taken for one value.
func (p *pass) standIn(m mount, key string) *reply {
	fields, known := credentialFields[m.engine]
	if !known {
		fields = []string{"value"}
	} else if strings.Count(key[len(m.key):], "/") != 2 {
		return nil
	}
	if _, told := p.b.placeholders.LoadOrStore(key, nil); !told {
		p.b.log.Warn(fmt.Sprintf("Reading %s would create a credential, so %s is used instead of its values", key, placeholder))
	}
	data := map[string]any{}
	for _, field := range fields {
		data[field] = placeholder
	}
	return &reply{Secret: api.Secret{Data: data}}
}
