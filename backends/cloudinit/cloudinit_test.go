package cloudinit

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/internal/conformance"
)

type values = map[string]string

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, path string, log *slog.Logger) backends.Backend {
	b, err := New(Config{Path: path, Log: log})
	must(t, err)
	return b
}

// write replaces a file by rename, as cloud-init does.
func write(t *testing.T, path, text string) string {
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path+".new", []byte(text), 0o600))
	must(t, os.Rename(path+".new", path))
	return path
}

func TestConformance(t *testing.T) {
	t.Parallel()
	conformance.Run(t, func(t *testing.T) conformance.Store {
		path, all := filepath.Join(t.TempDir(), "instance-data.json"), values{"/v1/region": "r"}
		save := func() {
			text, err := json.Marshal(all)
			must(t, err)
			write(t, path, string(text))
		}
		save()
		return conformance.Store{
			Backend: open(t, path, nil), Atomic: true,
			Put: func(v values) { maps.Copy(all, v); save() },
			Delete: func(keys ...string) {
				for _, key := range keys {
					delete(all, key)
				}
				save()
			},
			Break: func() func() { must(t, os.Remove(path)); return save },
		}
	})
}

func metadata() values {
	all := values{}
	for key, value := range (values{
		"instance-id": "i-0abc", "local-hostname": "web-1", "region": "eu-west-1", "cloud-name": "example",
		"seed": "\x00\xffseed", "blobs/0": "one", "id": "12345678901234567890123", "ratio": "1.0", "on": "true", "word": "NO",
	}) {
		all["/ds/meta_data/"+key] = value
	}
	return all
}

func TestPublicFile(t *testing.T) {
	var log bytes.Buffer
	b := open(t, "testdata/instance-data.json", slog.New(slog.NewTextHandler(&log, nil)))
	conformance.WantKeys(t, conformance.Read(t, b, "/v1/region")[0], values{"/v1/region": "eu-west-1"})
	if log.Len() > 0 {
		t.Errorf("a read of nothing redacted warned: %s", &log)
	}
	for range 2 {
		r := conformance.Read(t, b, "/ds/meta_data", "/merged_cfg", "/merged_cfg/password", "/")
		conformance.WantKeys(t, r[0], metadata())
		conformance.WantError(t, r[1].Err, "/merged_cfg is redacted", sensitiveFile)
		conformance.WantError(t, r[2].Err, "/merged_cfg is redacted")
		must(t, r[3].Err)
		for key, value := range r[3].Keys.Prefixed("") {
			if strings.Contains(value, "redacted") {
				t.Errorf("%s is %q", key, value)
			}
		}
	}
	if strings.Count(log.String(), sensitiveFile) != 1 {
		t.Errorf("want one hint, got:\n%s", &log)
	}
}

func TestSensitiveFile(t *testing.T) {
	r := conformance.Read(t, open(t, "testdata/instance-data-sensitive.json", nil), "/ds/meta_data", "/merged_cfg/password")
	want := metadata()
	want["/ds/meta_data/iam/security-credentials"] = "s3cret"
	conformance.WantKeys(t, r[0], want)
	conformance.WantKeys(t, r[1], values{"/merged_cfg/password": "s3cret"})
}

func TestUnlistedPlaceholders(t *testing.T) {
	path := write(t, filepath.Join(t.TempDir(), "d.json"), `{"base64_encoded_keys": ["v1/coded"], "v1": {"ok": "1",
		"list": ["redacted for non-root user"], "part": "<redacted for non-root user> file:x",
		"coded": "cmVkYWN0ZWQgZm9yIG5vbi1yb290IHVzZXI="}}`)
	conformance.WantKeys(t, conformance.Read(t, open(t, path, nil), "/v1")[0], values{"/v1/ok": "1"})
}

func TestBadFiles(t *testing.T) {
	for text, want := range (values{
		"": "is empty, so cloud-init is not ready", "{}": "not cloud-init's", `{"v1": {"a": "s3cret`: "d.json:1: ",
		`{"v1": {"a": "s3cret!"}, "base64_encoded_keys": ["v1/a"]}`: "/v1/a is listed",
	}) {
		path := write(t, filepath.Join(t.TempDir(), "d.json"), text)
		conformance.WantError(t, conformance.ReadError(t, open(t, path, nil)), path, want)
	}
	_, err := New(Config{Path: t.TempDir()})
	conformance.WantError(t, err, "is a directory")
}

func TestBoot(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "cloud-init", "instance-data.json")
	b := open(t, path, nil)
	conformance.WantError(t, conformance.ReadError(t, b), path, "not ready")
	f := conformance.Follow(t, b, backends.Scope{Keys: []string{"/v1"}})
	write(t, path, `{"v1": {"id": "i", "region": null}}`)
	f.Await(values{"/v1/id": "i"})
	write(t, path, `{"v1": {"id": "redacted for non-root user", "region": "ZXU="}, "base64_encoded_keys": ["v1/region"]}`)
	f.Await(values{"/v1/region": "eu"})
}
