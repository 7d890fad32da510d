package testserver

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// VaultOptions says how to run Vault. The zero value has no TLS, and makes KV v2 mounts.
type VaultOptions struct {
	// CA, if set, adds a listener with TLS.
	CA *CA
	// KV1 has PutAll make KV v1 mounts.
	KV1 bool
}

// Vault is an unsealed server that keeps its data in memory.
type Vault struct {
	*Process
	// Addr is the "host:port" without TLS, URL the same with its scheme, and TLSURL the one with TLS.
	Addr, URL, TLSURL string
	// Token is the root token.
	Token string

	t      testing.TB
	kv1    bool
	client *http.Client
	// versions has the KV version of each mount, by name.
	versions map[string]int
}

// StartVault starts a server and waits until it serves.
func StartVault(t testing.TB, o VaultOptions) *Vault {
	t.Helper()
	v := &Vault{
		Addr: Addr(t), Token: "root-token", t: t, kv1: o.KV1, versions: map[string]int{"secret": 2},
		client: &http.Client{Timeout: Patience, Transport: &http.Transport{DisableKeepAlives: true}},
	}
	v.URL = "http://" + v.Addr
	// Clustering would take the next port too, which may be another test's.
	config := "disable_clustering = true\n"
	if o.CA != nil {
		addr, cert := Addr(t), o.CA.Issue("vault")
		v.TLSURL = "https://" + addr
		config += fmt.Sprintf("listener \"tcp\" {\naddress = %q\ntls_cert_file = %q\ntls_key_file = %q\n}\n", addr, cert.CertFile, cert.KeyFile)
	}
	home := t.TempDir()
	file := filepath.Join(home, "vault.hcl")
	check(t, os.WriteFile(file, []byte(config), 0o600))
	cmd := exec.Command(Program(t, "vault"), "server", "-dev", "-dev-no-store-token", "-log-level=warn",
		"-dev-root-token-id="+v.Token, "-dev-listen-address="+v.Addr, "-config="+file)
	cmd.Env = []string{"HOME=" + home, "PATH=" + os.Getenv("PATH")}
	v.Process = StartCmd(t, cmd)
	v.awaitKV2("secret")
	return v
}

// StartAgent starts a Vault Agent that logs in with the AppRole at auth/MOUNT, and adds its
// token to the requests that it passes on. With cache, it also keeps leased secrets. It returns its URL.
func (v *Vault) StartAgent(t testing.TB, mount, roleID, secretID string, cache bool) string {
	t.Helper()
	home, addr := t.TempDir(), Addr(t)
	config := fmt.Sprintf(`vault { address = %q }
api_proxy { use_auto_auth_token = true }
listener "tcp" {
  address     = %q
  tls_disable = true
}
auto_auth {
  method "approle" {
    mount_path = "auth/%s"
    config     = { role_id_file_path = "role", secret_id_file_path = "secret", remove_secret_id_file_after_reading = false }
  }
}
`, v.URL, addr, mount)
	if cache {
		config += "cache {}\n"
	}
	for name, text := range map[string]string{"agent.hcl": config, "role": roleID, "secret": secretID} {
		check(t, os.WriteFile(filepath.Join(home, name), []byte(text), 0o600))
	}
	cmd := exec.Command(Program(t, "vault"), "agent", "-log-level=warn", "-config=agent.hcl")
	cmd.Dir, cmd.Env = home, []string{"HOME=" + home, "PATH=" + os.Getenv("PATH")}
	agent := &Vault{URL: "http://" + addr, client: v.client}
	StartCmd(t, cmd).Await(func() error {
		_, err := agent.Try("GET", "auth/token/lookup-self", nil)
		return err
	})
	return agent.URL
}

// Try makes a request with the root token, and returns the answer's JSON.
func (v *Vault) Try(method, path string, body map[string]any) (map[string]any, error) {
	text, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequest(method, v.URL, bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	request.URL.Path = "/v1/" + path
	request.Header.Set("X-Vault-Token", v.Token)
	response, err := v.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if text, err = io.ReadAll(response.Body); err != nil || len(text) == 0 && response.StatusCode < 300 {
		return nil, err
	}
	if response.StatusCode >= 300 {
		return nil, fmt.Errorf("%s %s: %s: %s", method, path, response.Status, text)
	}
	var answer map[string]any
	err = json.Unmarshal(text, &answer)
	return answer, err
}

// Do is Try for a request that must work.
func (v *Vault) Do(method, path string, body map[string]any) map[string]any {
	v.t.Helper()
	answer, err := v.Try(method, path, body)
	check(v.t, err)
	return answer
}

// Mount makes an empty KV mount of version 1 or 2, in place of any that it made before.
func (v *Vault) Mount(name string, version int) {
	v.t.Helper()
	if v.versions[name] != 0 {
		v.Do("DELETE", "sys/mounts/"+name, nil)
	}
	v.Do("POST", "sys/mounts/"+name, map[string]any{"type": "kv", "options": map[string]string{"version": fmt.Sprint(version)}})
	if v.versions[name] = version; version == 2 {
		v.awaitKV2(name)
	}
}

// awaitKV2 waits out the upgrade that every new KV v2 mount goes through.
func (v *Vault) awaitKV2(name string) {
	v.t.Helper()
	v.Await(func() error {
		_, err := v.Try("GET", name+"/config", nil)
		return err
	})
}

// Put writes the secret at a key such as "/app/db". Its first part is a mount, which is made if need be.
func (v *Vault) Put(key string, fields map[string]any) {
	v.t.Helper()
	mount, rest, _ := strings.Cut(key[1:], "/")
	switch {
	case v.versions[mount] != 0:
	case v.kv1:
		v.Mount(mount, 1)
	default:
		v.Mount(mount, 2)
	}
	if v.versions[mount] == 2 {
		rest, fields = "data/"+rest, map[string]any{"data": fields}
	}
	v.Do("PUT", mount+"/"+rest, fields)
}

// PutAll writes each value as the field "value" of a secret.
func (v *Vault) PutAll(values map[string]string) {
	v.t.Helper()
	for key, value := range values {
		v.Put(key, map[string]any{"value": value})
	}
}

// Delete deletes secrets as `vault kv delete` does: KV v2 goes on listing them.
func (v *Vault) Delete(keys ...string) {
	v.t.Helper()
	for _, key := range keys {
		mount, rest, _ := strings.Cut(key[1:], "/")
		if v.versions[mount] == 2 {
			rest = "data/" + rest
		}
		v.Do("DELETE", mount+"/"+rest, nil)
	}
}

// Seal seals the server until unseal is called.
func (v *Vault) Seal() (unseal func()) {
	v.t.Helper()
	var key string
	v.Await(func() error {
		_, rest, _ := strings.Cut(v.Log(), "Unseal Key: ")
		_, err := fmt.Sscanln(rest, &key)
		return err
	})
	v.Do("PUT", "sys/seal", nil)
	return func() {
		v.t.Helper()
		v.Do("PUT", "sys/unseal", map[string]any{"key": key})
		v.awaitKV2("secret")
	}
}
