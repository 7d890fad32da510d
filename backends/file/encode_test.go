package file

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/memkv"
)

// loadsBack wants the backend to give exactly keys from their file, which it returns.
func loadsBack(t *testing.T, keys memkv.Snapshot, notes map[string]string) string {
	t.Helper()
	text, err := Encode(keys, []string{"head"}, notes)
	must(t, err)
	name := filepath.Join(t.TempDir(), "values.yaml")
	must(t, os.WriteFile(name, text, 0o600))
	b, err := New(Config{Paths: []string{name}})
	must(t, err)
	feed := backends.NewFeed(b, nil)
	defer feed.Close()
	readings, err := feed.Read(t.Context(), []backends.Scope{{Keys: []string{"/"}}})
	must(t, err)
	if changes := keys.Diff(readings[0].Keys); len(changes) > 0 {
		t.Fatalf("read %#v, want %#v, in:\n%.2000s", changes[0], keys.At(changes[0].Key), text)
	}
	return string(text)
}

func TestEncodeIsReadable(t *testing.T) {
	keys := memkv.New([]memkv.Pair{
		{Key: "/app", Value: "own"}, {Key: "/app-b", Value: "yes"}, {Key: "/app/0", Value: "1.10"}, {Key: "/app/<<", Value: "80"},
		{Key: "/app/json", Value: `{"a": 1}`}, {Key: "/app/text", Value: "a\n\n b\n"},
	}).Apply(memkv.Change{Key: "/dir", Marker: true})
	const want = `# head
app:
  .: own # note
  0: "1.10"
  "<<": 80
  json: '{"a": 1}'
  text: |
    a

     b
app-b: "yes"
dir: !folder
`
	if got := loadsBack(t, keys, map[string]string{"/app": "note"}); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	if got := loadsBack(t, memkv.Snapshot{}, nil); got != "# head\n{}\n" {
		t.Errorf("no keys give %q", got)
	}
}

func TestEncodeLoadsBack(t *testing.T) {
	parts := append(strings.Fields(`a a a b a.b . .. << 0 1 -1 007 1.10 1e3 0x1F yes No y ON true True ~ null NULL - ? : # & * ! !folder | > % @ { } [ ] , ' " \ = --- ... // /* é “ ” 😀 2024-07-06`),
		"", " ", "\t", "\n", "\n", "\r\n", "\r", "\x00", "\x1b", "\x7f", "\xff", "\xc3", "\u0085", "\u00a0", "\u2028", "\ufeff", "\ufffd", "\ufffe", ": ", " #", "- ",
		"/", strings.Repeat("long", 240), strings.Repeat("/d", maxLevels-1))
	random := rand.New(rand.NewPCG(1, 2))
	text := func(most int) (s string) {
		for range random.IntN(most + 1) {
			s += parts[random.IntN(len(parts))]
		}
		return s
	}
	for range 40 {
		var changes []memkv.Change
		notes, known := map[string]string{}, []string{"/"}
		for range random.IntN(1000) {
			c := memkv.Change{Key: path.Join(known[random.IntN(len(known))], text(2)), Value: text(1 + 5*random.IntN(2))}
			if c.Marker = c.Value == "" && random.IntN(2) == 0; random.IntN(4) == 0 {
				notes[c.Key] = "note"
			}
			if known = append(known, c.Key); random.IntN(4) > 0 {
				changes = append(changes, c)
			}
		}
		loadsBack(t, memkv.Snapshot{}.Apply(changes...), notes)
	}
}

// Written plainly, these would pass the limit that counts punctuation.
func TestEncodeManyJSONValues(t *testing.T) {
	var pairs []memkv.Pair
	for i := range 1000 {
		pairs = append(pairs, memkv.Pair{Key: fmt.Sprint("/k/", i), Value: `{"a: #": [` + strings.Repeat(`"x",`, 200) + `1]}`})
	}
	if text := loadsBack(t, memkv.New(pairs), nil); !strings.Contains(text, `\x2c`) {
		t.Error("the values were not escaped, so this tests nothing")
	}
	if _, err := Encode(memkv.New([]memkv.Pair{{Key: "/a", Value: strings.Repeat("\xff", maxFileSize)}}), nil, nil); err == nil {
		t.Error("a file that cannot be loaded is no error")
	}
}
