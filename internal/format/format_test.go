package format

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

var valid = map[string][]string{
	"json": {`{"a": [1e999]}`, "\ufeff1\r\n", "\xff\xfe1\x00"},
	"yaml": {"", "# c", "\ufeffa: !Ref b\r\n---\na: 1", "1: a\n'1': b", "a: &a {x: 1}\nb: {<<: *a, x: 2}", "%YAML 1.2\n---\n? [a]\n: b"},
	"toml": {"", "\ufeffa = 1\r\n[[b]]\n[[b]]", "a = '" + strings.Repeat("[", 200) + "'"},
	"xml": {
		"\ufeff<?xml version='1.1'?>\n<!-- c --><a x:b='1' b='2'><![CDATA[<]]></a>\n", "<?xml version='1.0' encoding='iso-8859-1'?><a>\xe9</a>",
		"<?xml version='1.0' encoding='US-ASCII'?><a/>", "<!DOCTYPE a [<!ENTITY e 'x'>]><a>&e;</a>", "\xff\xfe<\x00a\x00/\x00>\x00",
	},
}

var invalid = [][3]string{
	{"json", " \n", "line 1, column 1: the text is empty"},
	{"json", "{\n\"é\": hunter2}", "line 2, column 6: a value is missing"},
	{"json", `{"a": 1,}`, "column 9: a name in double quotes"},
	{"json", "{}\n{}", "line 2, column 1: more text"},
	{"json", "[1,\n", "line 1, column 4: the text ends"},
	{"json", "\"\xff\"", "column 2: the text is not UTF-8"},
	{"yaml", "a: 1\n---\nb:\n  hunter2: 1\n  'hunter2': 2", "line 5, column 3: the key is already set on line 4"},
	{"yaml", "a: 1\n---\nb: 1\nc: *hunter2\nd: 1", "line 4: a value starts with *"},
	{"yaml", "a:\n  b: 1\n  c: 2\n d: 3\n", "line 4: the line does not fit"},
	{"yaml", "{}\nhunter2", "line 2: "},
	{"toml", "hunter2 = 1\nhunter2 = 2", "line 2, column 1: a key or table is defined twice"},
	{"toml", "a = 1\nb = hunter2", "line 2, column 5: a value is missing"},
	{"toml", "a = " + strings.Repeat("[", 101), "column 105: it nests deeper than the limit of 100"},
	{"xml", "<!-- c -->", "no root element"},
	{"xml", "<a/>\n <hunter2/>", "line 2, column 2: a second root"},
	{"xml", "<a/>\nhunter2", "line 2, column 1: there is text outside"},
	{"xml", "<a>\n</hunter2>", "line 2, column 10: an end tag"},
	{"xml", "<a>&hunter2;</a>", "an & does not start"},
	{"xml", "<a b='1' b='2'/>", "attribute twice"},
	{"xml", "<a>", "the text ends"},
	{"xml", "<a>\xe9</a>", "not UTF-8"},
	{"xml", "\n<?xml version='1.0'?><a/>", "line 2, column 1: the XML declaration"},
	{"xml", "<?xml version='1.0' encoding='hunter2'?><a/>", "encoding is unknown"},
	{"xml", "<?xml version='1.0' encoding='latin1'?>\n<a>\xe9\xe9</a><b/>", "line 2, column 10: a second root"},
	{"ini", "", "use one of json, yaml, toml, xml"},
}

func TestCheck(t *testing.T) {
	for _, name := range Names() {
		for _, text := range valid[name] {
			if err := Check(name, []byte(text)); err != nil {
				t.Errorf("%q: %v", text, err)
			}
		}
	}
	for _, c := range invalid {
		if got := fmt.Sprint(Check(c[0], []byte(c[1]))); !strings.Contains(got, c[2]) || strings.Contains(got, "hunter2") {
			t.Errorf("%s %q: got %q, want %q and no content", c[0], c[1], got, c[2])
		}
	}
}

func FuzzCheckShowsNoContent(f *testing.F) {
	for _, c := range invalid {
		before, after, _ := strings.Cut(c[1], "hunter2")
		f.Add(before, after)
	}
	for _, name := range Names() {
		for _, text := range valid[name] {
			f.Add(text, "")
		}
	}
	form := regexp.MustCompile(`^not valid [A-Z]+ at line [1-9]\d*(, column [1-9]\d*)?: [ -~]+$`)
	f.Fuzz(func(t *testing.T, before, after string) {
		for _, name := range Names() {
			// No message has a Z of its own, and the libraries quote as little as one letter.
			err := Check(name, []byte(before+"ZZ"+after))
			if err != nil && (!form.MatchString(err.Error()) || strings.Contains(err.Error(), "Z")) {
				t.Errorf("%s: %q", name, err)
			}
		}
	})
}
