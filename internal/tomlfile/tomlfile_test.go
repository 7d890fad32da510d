package tomlfile

import (
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

const sample = `# A comment
Zeta-Key = 0o644
text = """
one
two"""
dotted.inner = 644
inline = { a = 1, mode = 0x1A4 }
list = [
  "a",
]

[template]
mode = +420 # decimal
`

// describe lists every entry with its line, literal and value.
func describe(t *testing.T, table *Table) []string {
	t.Helper()
	var all []string
	for _, e := range table.Entries() {
		if inner, err := e.Table(); err == nil {
			all = append(append(all, fmt.Sprintf("%d [%s]", e.Line(), e.Name())), describe(t, inner)...)
		} else {
			all = append(all, fmt.Sprintf("%d %s %s %q", e.Line(), e.Name(), e.Literal(), fmt.Sprint(e.Value())))
		}
	}
	return all
}

func TestEntriesHoweverSaved(t *testing.T) {
	want := []string{
		`2 zeta_key 0o644 "420"`, `3 text  "one\ntwo"`, `6 [dotted]`, `6 inner 644 "644"`, `7 [inline]`, `7 a 1 "1"`,
		`7 mode 0x1A4 "420"`, `8 list  "[a]"`, `12 [template]`, `13 mode +420 "420"`,
	}
	crlf := strings.ReplaceAll(sample, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"clean": sample, "CRLF": crlf, "BOM": "\ufeff" + sample, "two BOMs": "\ufeff\ufeff" + sample, "UTF-16": utf16,
	} {
		table, err := Parse("f.toml", []byte(text))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if got := describe(t, table); !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\n got %q\nwant %q", name, got, want)
		}
	}
}

func TestSlips(t *testing.T) {
	for line, want := range map[string]string{
		`password = hunter2`:           "password is not a string",
		`password = /hunter2`:          "password is not a string",
		`password = 10.0.0.hunter2`:    "put",
		`password = 99hunter2`:         "put the whole value in quotes",
		`password = "a"hunter2"`:       "more text follows",
		`password = “hunter2”`:         "curly quotes",
		`password = "hunter2”`:         "curly quotes",
		`password = "hunter2`:          "not closed",
		`password =`:                   "password has no value",
		`password: hunter2`:            "not a setting",
		`hunter2`:                      "not a setting",
		`; hunter2`:                    "start a comment with #",
		`password = ${hunter2}`:        "placeholder",
		`mode = 0600`:                  `mode = "0644"`,
		`dest = "C:\Users\hunter2"`:    "single quotes",
		`dest = "C:\hunter2"`:          "single quotes",
		`first = "hunter2"`:            "template.first is set twice",
		`[template]`:                   "template is set twice",
		`[other`:                       "table's name",
		"password =\u00a0\"hunter2\"":  "no-break",
		"\u200bpassword = \"hunter2\"": "invisible",
		"password = \"hunter2\xe9\"":   "not UTF-8",
		`keys = ["hunter2" "b"]`:       "lacks a comma",
		`n = 99999999999999999999`:     "too large",
	} {
		for _, end := range []string{"", "\n", "\nlast = 1\n"} {
			_, err := Parse("f.toml", []byte("[template]\nfirst = 1\n"+line+end))
			if got := fmt.Sprint(err); !strings.HasPrefix(got, "f.toml:3:") || !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
				t.Errorf("%q: got %q, want line 3, %q and no value", line+end, got, want)
			}
		}
	}
}

func TestConversions(t *testing.T) {
	text := func(e Entry) (any, error) { return e.String() }
	list := func(e Entry) (any, error) { return e.Strings() }
	boolean := func(e Entry) (any, error) { return e.Bool() }
	number := func(e Entry) (any, error) { return e.Int() }
	duration := func(e Entry) (any, error) { return e.Duration() }
	table := func(e Entry) (any, error) { return e.Table() }
	for _, c := range []struct {
		value string
		read  func(Entry) (any, error)
		want  any // nil for an error
	}{
		{`"a"`, text, "a"}, {`'C:\temp'`, text, `C:\temp`}, {`"C:\temp"`, text, nil}, {`7777`, text, nil},
		{`"a"`, list, []string{"a"}}, {`["a", "b"]`, list, []string{"a", "b"}}, {`[]`, list, []string{}},
		{`["a", 7777]`, list, nil}, {`7777`, list, nil},
		{`true`, boolean, true}, {`"false"`, boolean, false}, {`"7777"`, boolean, nil},
		{`-5`, number, -5}, {`"010"`, number, 10}, {`7777.5`, number, nil}, {`"x7777"`, number, nil},
		{`30`, duration, 30 * time.Second}, {`"30"`, duration, 30 * time.Second}, {`"1m30s"`, duration, 90 * time.Second},
		{`0`, duration, time.Duration(0)}, {`-7777`, duration, nil}, {`"7777 days"`, duration, nil},
		{`7777`, table, nil}, {`[{a = 7777}]`, table, nil},
	} {
		parsed, err := Parse("f.toml", []byte("\nMy-Key = "+c.value))
		if err != nil {
			t.Fatal(err)
		}
		got, err := c.read(parsed.Entries()[0])
		message := fmt.Sprint(err)
		if c.want != nil && (err != nil || !reflect.DeepEqual(got, c.want)) {
			t.Errorf("%s: got %v, %v; want %v", c.value, got, err, c.want)
		}
		if c.want == nil && (!strings.HasPrefix(message, "f.toml:2: ") || !strings.Contains(message, "My-Key") || strings.Contains(message, "7777")) {
			t.Errorf("%s: got %q, want the file, line and key but no value", c.value, message)
		}
	}
}

func TestColumnCountsCharacters(t *testing.T) {
	if _, err := Parse("f", []byte("\ufeffa = 1\r\n'é' = text\r\n")); !strings.HasPrefix(fmt.Sprint(err), "f:2:7: ") {
		t.Errorf("got %v", err)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{sample, "", "=", "\n\n[", "a = [\n", "\"\" = 1", "[[a]]\nb = 1\n[a.c]\nd = 2", "\xff\xfe\x00"} {
		f.Add(seed)
	}
	form := regexp.MustCompile(`(?s)^f:[1-9]\d*(:[1-9]\d*)?: .+; .+`)
	f.Fuzz(func(t *testing.T, text string) {
		table, err := Parse("f", []byte(text))
		if err == nil {
			describe(t, table)
		} else if !form.MatchString(err.Error()) {
			t.Errorf("error %q lacks a line, cause or fix", err)
		}
	})
}
