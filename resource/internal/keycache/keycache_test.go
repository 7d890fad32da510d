package keycache

import (
	"bytes"
	"compress/gzip"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/memkv"
)

func save(t *testing.T, f File, text string) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text))
	w.Close()
	if err := os.WriteFile(f.path, packed.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestReadsFormat1(t *testing.T) {
	f := In(t.TempDir(), "store", "/etc/confd")
	if name := filepath.Base(f.path); name != "keys-8c269d5de4e62b66c4d8f45f.json.gz" {
		t.Fatalf("the file is named %s", name)
	}
	save(t, f, `{"version":1,"owner":"8c269d5de4e62b66c4d8f45f","snapshots":[["L2s=","/w=="]],
		"resources":[{"name":"YQ==","scope":"s","as_of":"2026-01-02T03:04:05Z","snapshot":0}]}`)
	entries, err := f.Load()
	if value, _ := entries["a"].Keys.Get("/k"); err != nil || value != "\xff" || entries["a"].Scope != "s" || entries["a"].AsOf.Year() != 2026 || !entries["a"].Unmarked {
		t.Errorf("got %+v, %v", entries, err)
	}
}

func TestReadsFormat2(t *testing.T) {
	f := In(t.TempDir(), "store", "/etc/confd")
	save(t, f, `{"version":2,"owner":"8c269d5de4e62b66c4d8f45f","snapshots":[["L2s=","/w=="],["L2Y=","YWI="]],"resources":[{"name":"YQ==",
		"scope":"s","as_of":"2026-01-02T03:04:05Z","snapshot":0,"secrets":0,"files":1,"history":{"id":"c","revision":7,"exact":true}}]}`)
	for range 2 {
		entries, err := f.Load()
		e := entries["a"]
		if sum, _ := e.Files.Get("/f"); err != nil || sum != "ab" || e.Keys.Len() != 1 || e.Secrets != e.Keys || e.Unmarked ||
			e.History != (backends.History{ID: "c", Revision: 7, Exact: true}) {
			t.Fatalf("got %+v, %v", entries, err)
		}
		if err := f.Save(entries); err != nil {
			t.Fatal(err)
		}
	}
}

func TestEveryDamageIsNoticed(t *testing.T) {
	f := In(filepath.Join(t.TempDir(), "new"), "store", "dir")
	keys := memkv.New([]memkv.Pair{{Key: "/k\xfe", Value: "hunter2\x00"}, {Key: "/empty"}})
	want := maps.Collect(keys.Prefixed(""))
	if err := f.Save(map[string]Entry{"a": {Scope: "s", Keys: keys, AsOf: time.Now()}, "b": {Scope: "s", Keys: keys}}); err != nil {
		t.Fatal(err)
	}
	whole, _ := os.ReadFile(f.path)
	for i := range 2*len(whole) + 1 {
		data := bytes.Clone(whole[:min(i, len(whole))])
		if i > len(whole) {
			data[i-len(whole)-1] ^= 4
		}
		_ = os.WriteFile(f.path, data, 0o600)
		entries, err := f.Load()
		if err == nil && !maps.Equal(maps.Collect(entries["b"].Keys.Prefixed("")), want) ||
			err != nil && (i == len(whole) || len(entries) > 0 || !strings.Contains(err.Error(), "is damaged")) {
			t.Fatalf("variant %d gave %v, %v", i, entries, err)
		}
	}
}

func TestRefusesWhatIsNotItsOwn(t *testing.T) {
	f := In(t.TempDir(), "store", "dir")
	for text, want := range map[string]string{
		`{"version":3,"snapshots":"new"}`:                                      "from a newer confd",
		`{"version":1,"owner":"other"}`:                                        "another store",
		`{"version":1,"owner":"` + f.owner + `","resources":[{"snapshot":0}]}`: "damaged",
	} {
		save(t, f, text)
		if _, err := f.Load(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", text, err)
		}
	}
	if os.Chown(f.path, 12345, 0) == nil {
		if _, err := f.Load(); err == nil || !strings.Contains(err.Error(), "uid 12345") {
			t.Errorf("another user's file gave %v", err)
		}
	}
}
