package foreach

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

func open(t *testing.T, dir string) *Record {
	t.Helper()
	r, err := read(filepath.Join(dir, ".4c1029697ee35871.confd-each"))
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestReadsFormat1(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, ".4c1029697ee35871.confd-each")
	_ = os.WriteFile(path, []byte(`{"version":1}
{"path":"YS9i","child":"YQ==","sha256":["one","two"],"folders":1}
{"path":"Yw==","child":"Yw==","sha256":["one"]}
{"path":"Li4vZQ==","child":"ZQ==","sha256":["outside"]}
{"path":"ZA==","chi
{"path":"Yw=="}
`), 0o600)
	want := map[string]Entry{filepath.Join(dir, "a/b"): {"a", []string{"one", "two"}, 1}}
	if got := open(t, dir).entries; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v", got)
	}
	_ = os.WriteFile(path, []byte(`{"version":2}`), 0o600)
	if _, err := read(filepath.Join(dir, ".4c1029697ee35871.confd-each")); err == nil || !strings.Contains(err.Error(), "newer confd") {
		t.Errorf("a newer format gave %v", err)
	}
}

func TestTheFileFollowsAndStaysSmall(t *testing.T) {
	dir := t.TempDir()
	r := open(t, dir)
	for i := range 500 {
		r.Put(filepath.Join(dir, fmt.Sprint("\xff", i%3)), Entry{Child: "c", Sums: []string{fmt.Sprint(i)}})
		if i == 200 {
			os.Remove(r.path)
		}
		if err := r.Flush(); err != nil {
			t.Fatal(err)
		}
		if again := open(t, dir); !reflect.DeepEqual(again.entries, r.entries) || again.lines > 2*slack {
			t.Fatalf("after %d changes, %d lines give %v", i, again.lines, again.entries)
		}
	}
}
