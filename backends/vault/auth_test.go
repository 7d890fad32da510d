package vault

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/confd/confd/internal/testserver"
)

// startApp starts a server that holds the keys of app, which the policy "app" may read.
func startApp(t *testing.T, ca *testserver.CA) (v *testserver.Vault, app values) {
	v, app = testserver.StartVault(t, testserver.VaultOptions{CA: ca, KV1: true}), values{"/app/a": "s3cret"}
	v.PutAll(app)
	policy(v, "app", "app/* read list")
	return v, app
}

func contentOf(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// newJWT returns a service account's token, and the key that verifies it.
func newJWT(t *testing.T) (jwt, publicKey string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	encode := base64.RawURLEncoding.EncodeToString
	jwt = encode([]byte(`{"alg":"ES256"}`)) + "." + encode(fmt.Appendf(nil,
		`{"sub":"confd","aud":["vault"],"nbf":1,"exp":%d,"kubernetes.io":{"namespace":"n","serviceaccount":{"name":"confd","uid":"1"}}}`, time.Now().Unix()+3600))
	sum := sha256.Sum256([]byte(jwt))
	r, s, err := ecdsa.Sign(rand.Reader, key, sum[:])
	if err != nil {
		t.Fatal(err)
	}
	der, err := x509.MarshalPKIXPublicKey(key.Public())
	if err != nil {
		t.Fatal(err)
	}
	signature := append(r.FillBytes(make([]byte, 32)), s.FillBytes(make([]byte, 32))...)
	return jwt + "." + encode(signature), string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}))
}

func TestLogins(t *testing.T) {
	t.Parallel()
	ca := testserver.NewCA(t)
	v, app := startApp(t, ca)
	nodes := []string{v.Addr}
	enable := func(kind string) { v.Do("POST", "sys/auth/"+kind, object{"type": kind}) }
	// mended wants a login to fail until the file is replaced, as an editor on Windows saves it.
	mended := func(t *testing.T, c Config, file, right, flag string) {
		t.Helper()
		b := open(t, c)
		wantOutage(t, b, flag)
		write(t, file, "\ufeff"+right+"\r\n")
		wantKeys(t, b, "/app", app)
	}

	t.Run("token", func(t *testing.T) {
		wantOutage(t, open(t, Config{Nodes: nodes, Token: "s3cret"}), "wrong, expired or revoked", "-auth-token")
		wantOutage(t, open(t, Config{Nodes: nodes}), "requires a token", "VAULT_TOKEN")
		for _, wrong := range []string{"s3cret", "s3cret\ns3cret", ""} {
			file := write(t, "", wrong)
			mended(t, Config{Nodes: nodes, AuthType: "token", TokenFile: file}, file, v.Token, "-auth-token-file")
		}
	})
	t.Run("app-role", func(t *testing.T) {
		c := appRole(v, "approle", object{"token_policies": "app"})
		c.AuthPath, c.SecretIDFile = "", write(t, "", "s3cret")
		mended(t, c, c.SecretIDFile, c.SecretID, "-secret-id")
		c.AuthPath = "/auth/approle/"
		wantKeys(t, open(t, c), "/app", app)
		c.AuthPath = "elsewhere"
		wantOutage(t, open(t, c), "auth/elsewhere/login", "-path")
	})
	t.Run("userpass", func(t *testing.T) {
		enable("userpass")
		v.Do("POST", "auth/userpass/users/bo", object{"password": "right", "token_policies": "app"})
		file := write(t, "", "s3cret")
		mended(t, Config{Nodes: nodes, AuthType: "userpass", Username: "bo", PasswordFile: file}, file, "right", "-password")
	})
	t.Run("jwt", func(t *testing.T) {
		jwt, key := newJWT(t)
		enable("jwt")
		v.Do("POST", "auth/jwt/config", object{"jwt_validation_pubkeys": key})
		v.Do("POST", "auth/jwt/role/r", object{"role_type": "jwt", "user_claim": "sub", "bound_audiences": "vault", "token_policies": "app"})
		file := write(t, "", "s3cret")
		mended(t, Config{Nodes: nodes, AuthType: "jwt", RoleID: "r", TokenFile: file}, file, jwt, "-auth-token-file")
	})
	t.Run("kubernetes", func(t *testing.T) {
		cluster := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, `{"status":{"authenticated":true,"audiences":["vault"],"user":{"username":"system:serviceaccount:n:confd","uid":"1"}}}`)
		})
		jwt, key := newJWT(t)
		enable("kubernetes")
		v.Do("POST", "auth/kubernetes/config", object{
			"kubernetes_host": cluster[0], "pem_keys": key, "disable_local_ca_jwt": true, "kubernetes_ca_cert": contentOf(t, ca.File),
		})
		v.Do("POST", "auth/kubernetes/role/r", object{
			"bound_service_account_names": "confd", "bound_service_account_namespaces": "n", "audience": "vault", "token_policies": "app",
		})
		file := write(t, "", "s3cret")
		mended(t, Config{Nodes: nodes, AuthType: "kubernetes", RoleID: "r", TokenFile: file}, file, jwt, "-auth-token-file")
		if m, _ := newMethod(Config{AuthType: "kubernetes", RoleID: "r"}); m.fields["jwt"].File != serviceAccountFile {
			t.Errorf("by default the JWT comes from %q", m.fields["jwt"].File)
		}
	})
	t.Run("cert", func(t *testing.T) {
		enable("cert")
		v.Do("POST", "auth/cert/certs/r", object{"certificate": contentOf(t, ca.File), "token_policies": "app"})
		used, right := testserver.NewCA(t).Issue("stranger"), ca.Issue("confd")
		b := open(t, Config{Nodes: []string{v.TLSURL}, AuthType: "cert", CAFile: ca.File, CertFile: used.CertFile, KeyFile: used.KeyFile})
		wantOutage(t, b, "-client-cert")
		write(t, used.CertFile, contentOf(t, right.CertFile))
		write(t, used.KeyFile, contentOf(t, right.KeyFile))
		wantKeys(t, b, "/app", app)
	})
	t.Run("TLS", func(t *testing.T) {
		addr := strings.TrimPrefix(v.TLSURL, "https://")
		wantKeys(t, open(t, Config{Nodes: []string{addr}, CAFile: ca.File, Token: v.Token}), "/app", app)
		wantKeys(t, open(t, Config{Nodes: []string{v.TLSURL}, Insecure: true, Token: v.Token}), "/app", app)
		file := testserver.NewCA(t).File
		mended(t, Config{Nodes: []string{v.TLSURL}, CAFile: file, Token: v.Token}, file, contentOf(t, ca.File), "-client-ca-keys")
		wantOutage(t, open(t, Config{Nodes: []string{addr}, Token: v.Token}), "expects TLS", "-node")
		wantOutage(t, open(t, Config{Nodes: nodes, Scheme: "https", Token: v.Token}), "does not speak TLS", "-node")
	})

	// The relay stands in for what this server cannot do alone.
	for body, c := range map[string]Config{
		`/v1/auth/github/login {"token":"s3cret-of-github"}`:                          {AuthType: "github", Token: "s3cret-of-github"},
		`/v1/auth/app-id/login {"app_id":"s3cret-of-app","user_id":"s3cret-of-user"}`: {AuthType: "app-id", AppID: "s3cret-of-app", UserID: "s3cret-of-user"},
	} {
		t.Run(c.AuthType+" in a namespace", func(t *testing.T) {
			c.Nodes = newRelay(t, v, func(w http.ResponseWriter, r *http.Request) bool {
				inside := r.Header.Get("X-Vault-Namespace") == "team"
				r.Header.Del("X-Vault-Namespace")
				if inside && !strings.HasSuffix(r.URL.Path, "/login") {
					return false
				}
				sent, _ := io.ReadAll(r.Body)
				answer := object{"auth": object{"client_token": v.Token}}
				if !inside || r.URL.Path+" "+string(sent) != body {
					w.WriteHeader(http.StatusBadRequest)
					answer = object{"errors": []string{"cannot accept " + string(sent)}}
				}
				_ = json.NewEncoder(w).Encode(answer) // The read fails if this does.
				return true
			}).nodes
			wantOutage(t, open(t, c), "cannot accept", "-path")
			wantOutage(t, open(t, Config{Nodes: c.Nodes, AuthType: "github", Token: "a"}), "refused: HTTP 400;")
			c.Namespace = "team"
			wantKeys(t, open(t, c), "/app", app)
		})
	}
	t.Run("a namespace in the key", func(t *testing.T) {
		r := newRelay(t, v, func(_ http.ResponseWriter, r *http.Request) bool {
			r.URL.Path = strings.Replace(r.URL.Path, "/team/", "/", 1)
			return false
		})
		wantKeys(t, open(t, Config{Nodes: r.nodes, Token: v.Token}), "/team/app", values{"/team/app/a": "s3cret"})
	})
	t.Run("an agent adds the token", func(t *testing.T) {
		r := newRelay(t, v, func(_ http.ResponseWriter, r *http.Request) bool {
			r.Header.Set("X-Vault-Token", v.Token)
			return false
		})
		wantKeys(t, open(t, Config{Nodes: r.nodes}), "/app", app)
	})
}

func TestVariables(t *testing.T) {
	ca := testserver.NewCA(t)
	v, app := startApp(t, ca)
	home := t.TempDir()
	for name, value := range (values{"HOME": home, "USERPROFILE": home, "VAULT_ADDR": v.TLSURL, "VAULT_CACERT": ca.File, "VAULT_WRAP_TTL": "1m"}) {
		t.Setenv(name, value)
	}
	write(t, filepath.Join(home, ".vault-token"), v.Token)
	wantKeys(t, open(t, Config{}), "/app", app)

	t.Setenv("VAULT_TOKEN", "s3cret")
	wantOutage(t, open(t, Config{}), "VAULT_TOKEN")
	t.Setenv("VAULT_AGENT_ADDR", "http://"+testserver.Addr(t))
	wantOutage(t, open(t, Config{}), os.Getenv("VAULT_AGENT_ADDR"), "refused")
	t.Setenv("VAULT_CACERT", testserver.NewCA(t).File)
	wantKeys(t, open(t, Config{Nodes: []string{v.TLSURL}, CAFile: ca.File, Token: v.Token}), "/app", app)

	t.Setenv("VAULT_NAMESPACE", "team")
	if got := open(t, Config{}).namespace + " " + open(t, Config{Namespace: "own"}).namespace; got != "team own" {
		t.Errorf("the namespaces are %q", got)
	}
	for name, value := range (values{"VAULT_SKIP_VERIFY": "perhaps", "VAULT_PROXY_ADDR": "http://u:s3cret@[", "VAULT_CACERT": home + "/none"}) {
		t.Run(name, func(t *testing.T) {
			t.Setenv(name, value)
			_, err := New(Config{})
			wantError(t, err, "VAULT_*")
		})
	}
}

func TestATokenFileThatWasNotAskedFor(t *testing.T) {
	v, app := startApp(t, nil)
	agent := newRelay(t, v, func(_ http.ResponseWriter, r *http.Request) bool {
		r.Header.Set("X-Vault-Token", v.Token)
		return false
	})
	empty, unreadable := t.TempDir(), t.TempDir()
	write(t, filepath.Join(empty, ".vault-token"), "")
	if err := os.Mkdir(filepath.Join(unreadable, ".vault-token"), 0o700); err != nil {
		t.Fatal(err)
	}
	for _, home := range []string{"", empty, unreadable} {
		t.Setenv("HOME", home)
		t.Setenv("USERPROFILE", home)
		wantKeys(t, open(t, Config{Nodes: agent.nodes}), "/app", app)
		wantKeys(t, open(t, asRoot(v)), "/app", app)
		wantOutage(t, open(t, Config{Nodes: []string{v.URL}}), "requires a token", "VAULT_TOKEN")
	}
}
