package vault

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/hashicorp/vault/api"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/internal/connect"
	"github.com/confd/confd/internal/suggest"
)

const (
	authTypes          = "token, app-role, userpass, kubernetes, jwt, cert, github, app-id"
	serviceAccountFile = "/var/run/secrets/kubernetes.io/serviceaccount/token"
)

// method is a way to get a token: a write of fields to path or, with no path, one that is given.
// Vault's auth modules make the same write, but will not do: the one for AppRole requires a secret ID,
// they cover only some of these methods, and none passes on the raw answer, which tells Vault's from a proxy's.
type method struct {
	path   string
	fields map[string]connect.Credential
	given  connect.Credential
	// unasked says that the user has not named the file that is given, so it is no fault if that is unusable.
	unasked bool
	// flags names what to check when Vault refuses.
	flags string
}

func newMethod(c Config) (method, error) {
	type fields = map[string]connect.Credential
	text := func(s string) connect.Credential { return connect.Credential{Text: strings.TrimSpace(s)} }
	token := connect.Credential{Text: strings.TrimSpace(c.Token), File: c.TokenFile, Flag: "-auth-token-file"}
	kind := strings.ToLower(strings.TrimSpace(c.AuthType))
	var m method
	var complete bool
	mount, user := kind, ""
	switch kind {
	case "", "token":
		if kind == "" && !token.Given() && cmp.Or(c.RoleID, c.Username, c.AppID) != "" {
			return m, fmt.Errorf("credentials are set, but the auth method is not; set -auth-type to one of %s", authTypes)
		}
		return givenToken(token), nil
	case "app-role", "approle":
		// A role may be bound to addresses instead of a secret.
		secret := connect.Credential{Text: strings.TrimSpace(c.SecretID), File: c.SecretIDFile, Flag: "-secret-id-file"}
		m.fields, m.flags = fields{"role_id": text(c.RoleID), "secret_id": secret}, "-role-id and -secret-id"
		mount, complete = "approle", c.RoleID != ""
	case "userpass":
		password := connect.Credential{Text: c.Password, File: c.PasswordFile, Flag: "-password-file"}
		m.fields, m.flags = fields{"password": password}, "-username and -password"
		user, complete = "/"+c.Username, c.Username != "" && password.Given()
	case "kubernetes":
		if !token.Given() {
			token.File = serviceAccountFile
		}
		m.fields, m.flags = fields{"role": text(c.RoleID), "jwt": token}, "-role-id and -auth-token-file"
		complete = c.RoleID != ""
	case "jwt":
		// The mount may have a default role.
		m.fields, m.flags = fields{"role": text(c.RoleID), "jwt": token}, "-role-id and -auth-token-file"
		complete = token.Given()
	case "cert":
		m.flags, complete = "-client-cert and -client-key", cmp.Or(c.CertFile, os.Getenv(api.EnvVaultClientCert)) != ""
	case "github":
		m.fields, m.flags, complete = fields{"token": token}, "-auth-token", token.Given()
	case "app-id":
		m.fields, m.flags = fields{"app_id": text(c.AppID), "user_id": text(c.UserID)}, "-app-id and -user-id"
		complete = c.AppID != "" && c.UserID != ""
	default:
		// The word is not quoted: it may be a credential that slipped into the wrong flag.
		if nearest := suggest.Nearest(kind, strings.Split(authTypes, ", ")); nearest != "" {
			return m, fmt.Errorf("there is no such -auth-type; did you mean %s?", nearest)
		}
		return m, fmt.Errorf("there is no such -auth-type; use one of %s", authTypes)
	}
	if !complete {
		return m, fmt.Errorf("-auth-type %s needs %s", kind, m.flags)
	}
	mount = cmp.Or(strings.TrimPrefix(strings.Trim(c.AuthPath, "/ "), "auth/"), mount)
	m.path = "auth/" + mount + "/login" + user
	return m, nil
}

// givenToken looks where Vault's command does. With no token at all, a Vault Agent may add its own.
func givenToken(flags connect.Credential) method {
	switch variable := strings.TrimSpace(os.Getenv(api.EnvVaultToken)); {
	case flags.File != "":
		return method{given: flags, flags: flags.Flag}
	case flags.Text != "":
		return method{given: flags, flags: "-auth-token"}
	case variable != "":
		return method{given: connect.Credential{Text: variable}, flags: api.EnvVaultToken}
	}
	const ways = "-auth-type, -auth-token, -auth-token-file or VAULT_TOKEN"
	if home, err := os.UserHomeDir(); err == nil {
		file := filepath.Join(home, ".vault-token")
		if _, err := os.Stat(file); err == nil {
			return method{given: connect.Credential{File: file}, unasked: true, flags: file + ", or set " + ways}
		}
	}
	return method{flags: ways + ", as none is set"}
}

func (m method) readToken() (string, error) {
	id, err := m.given.Read()
	if err != nil && m.unasked {
		return "", nil
	}
	if strings.ContainsFunc(id, func(r rune) bool { return r <= ' ' || r > unicode.MaxASCII || !unicode.IsPrint(r) }) {
		return "", fmt.Errorf("the token holds spaces or other stray characters; check %s", m.flags)
	}
	return id, err
}

func (m method) readFields() (map[string]any, error) {
	fields := map[string]any{}
	for name, source := range m.fields {
		text, err := source.Read()
		if err != nil {
			return nil, err
		}
		if text != "" {
			fields[name] = text
		}
	}
	return fields, nil
}

// explain words a refused login without the credentials, which some methods quote.
func (m method) explain(err error, fields map[string]any) error {
	if refused(err) == 0 {
		return err
	}
	text := err.Error()
	for name, value := range fields {
		switch secret := fmt.Sprint(value); {
		case name == "role" || !strings.Contains(text, secret) || strings.HasSuffix(text, "invalid username or password"):
		case len(secret) < 12: // it may match Vault's own words, where a blank would give it away
			text = fmt.Sprintf("HTTP %d", refused(err))
		default:
			text = strings.ReplaceAll(text, secret, "…")
		}
	}
	worded := errors.New("the login at " + m.path + " was refused: " + text + "; check " + m.flags + ", and the mount in -path")
	if refused(err) >= http.StatusInternalServerError { // the method could not check the credentials
		return worded
	}
	return backends.Mark(backends.ErrRefused, worded)
}
