package file

import (
	"fmt"
	"path"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

// pairs parses text and returns "key=value" words in key order.
func pairs(name, text string) (string, error) {
	d, err := parse(name, []byte(text), false)
	if err != nil {
		return "", err
	}
	b, _ := New(Config{})
	var words []string
	for _, p := range b.(*backend).merge([]*document{d}, nil).Pairs {
		words = append(words, p.Key+"="+p.Value)
	}
	return strings.Join(words, " "), nil
}

func wantPairs(t *testing.T, name string, cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		if got, err := pairs(name, text); got != want || err != nil {
			t.Errorf("%q: got %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestScalars(t *testing.T) {
	cases := map[string]string{}
	// These results are the original confd's.
	for typed, want := range map[string]string{
		"yes": "true", "On": "true", "TRUE": "true", "NO": "false", "OFF": "false", `"yes"`: "yes", "'1.10'": "1.10",
		"!!str 1.10": "1.10", "!!str": "", `!!int "12"`: "12", "!!int 0644": "420", "!!int 123456789012345678901234": "123456789012345678901234",
		"!!float 0x10": "16", "!!float 1e21": "1000000000000000000000",
		`!!bool "yes"`: "true", "!!bool n": "false", "!!binary aGk=": "hi", "!foo 1.10": "1.10", "! 1.10": "1.10", "! yes": "yes", "! ~": "~",
		"!!timestamp 2024-07-06": "2024-07-06",
	} {
		cases["a: "+typed] = "/a=" + want
	}
	for _, typed := range []string{
		"1.0", "1.10", "1e3", "1e-7", ".5", "5.", "-0", "+1", "0644", "0o17", "0X1f", "-0b11", "08", "1_000.5", ".inf", ".NaN",
		"123456789.123456789", "9223372036854775808", "18446744073709551615", "18446744073709551616", "-9223372036854775809",
		"y", "Y", "n", "N", "1e999", "1:30", "2024-7-6", "2001-12-14t21:59:43.10-05:00", "yEs", "nUll", "=", "<<", "0.0.1", "1,000",
	} {
		cases["a: "+typed] = "/a=" + typed
	}
	for _, typed := range []string{"", "~", "NULL", "[]", "{}", `!!null ""`} {
		cases["a: "+typed] = ""
	}
	wantPairs(t, "v.yaml", cases)
}

func TestYAMLShapes(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String("a: é\r\n")
	const anchors = "b: &b {h: 1}\nc: &c {h: 2, x: 3}\n"
	const anchored = "/b/h=1 /c/h=2 /c/x=3 "
	wantPairs(t, "v.yaml", map[string]string{
		"": "", "# c\n": "", "~": "", "---\n---\na: 1\n": "", utf16: "/a=é",
		"\ufeffa: |\r\n  x\r\n  z\r\n":       "/a=x\nz\n",
		"a: 1\n---\nb: 2\n":                  "/a=1",
		"a: 1\n---\n[\n":                     "/a=1",
		"a: [[1, 2], ~, {k: 3}]":             "/a/0/0=1 /a/0/1=2 /a/2/k=3",
		"a: {x: 1}\na: {z: 2}\nb: 1\nb:":     "/a/z=2",
		`{"": 1, a: {../b: 2}, /c//d/: 3}`:   "/=1 /b=2 /c/d=3",
		"404: a\non: b\n1.10: c\n~: d":       "/1.10=c /404=a /on=b /~=d",
		"k: &k z\n*k : 1\n!!binary aGk=: 2":  "/hi=2 /k=z /z=1",
		`"<<": {a: 1}`:                       "/<</a=1",
		anchors + "p: {<<: *c, h: 9}":        anchored + "/p/h=9 /p/x=3",
		anchors + "p: {h: 9, <<: *c}":        anchored + "/p/h=9 /p/x=3",
		anchors + "p: {h: ~, <<: *c}":        anchored + "/p/x=3",
		anchors + "p: {<<: {h: 8, <<: *c}}":  anchored + "/p/h=8 /p/x=3",
		anchors + "p: {<<: [*b, *c]}":        anchored + "/p/h=1 /p/x=3",
		anchors + "p:\n  <<: *b\n  <<: *c\n": anchored + "/p/h=2 /p/x=3",
	})
}

func TestValidYAML(t *testing.T) {
	wantPairs(t, "v.yaml", map[string]string{
		"a: 1\n\t\nb: 'x'\n \t\n\t# c\nc: 3\n": "/a=1 /b=x /c=3",
		`a: "x\/y"`:                            "/a=x/y",
		"a:\n-\tx\nb:\ty\n":                    "/a/0=x /b=y",
		"a: |\n \tx\n":                         "/a=\tx\n",
		"a: {u: http://h/?q=1}":                "/a/u=http://h/?q=1",
		"# é\r\n%YAML 1.2\r\n---\r\na: 1":      "/a=1",
		"%OTHER x\n---\na: '%YAML 1.2'":        "/a=%YAML 1.2",
	})
}

// These are not valid, but the original confd reads them so.
func TestSlipsWithOneMeaning(t *testing.T) {
	wantPairs(t, "v.yaml", map[string]string{
		"é: \"😀\"#c\r\nb: [x]#c\r\nc: >#c\r\n  z#z\r\n": "/b/0=x /c=z#z\n /é=😀",
		`{a: "é\'s \\'", b: it\'s}`:                     `/a=é's \' /b=it\'s`,
		"a: [-, x, -]":                                  "/a/0=- /a/1=x /a/2=-",
	})
}

func TestJSON(t *testing.T) {
	long := strings.Repeat("k", 2000)
	for _, name := range []string{"v.json", "v"} {
		wantPairs(t, name, map[string]string{
			`{"a":1.0,"b":1e3,"c":12345678901234567890,"d":-0,"e":1E400,"f":null,"g":1,"g":2}`: "/a=1.0 /b=1e3 /c=12345678901234567890 /d=-0 /e=1E400 /g=2",
			`{"a":{"x":1,"x":[2,3]},"b":{"c":1},"a":{"z":"\ud83d"},"b":null,"a/z/0":4}`:        "/a/z=\ufffd /a/z/0=4",
			"\t{\n\t\"a\"\n\t: [true, \"yes\", \"\\/\\ud83d\\ude00\"], \"<<\": {\"b\": \"\"}}": "/<</b= /a/0=true /a/1=yes /a/2=/😀",
			`{"` + long + `": 1}`: "/" + long + "=1", "null": "", "{a: 1, } # YAML": "/a=1",
		})
	}
}

func TestTOML(t *testing.T) {
	wantPairs(t, "v.TOML", map[string]string{
		"a = 'yes'\nb = 1e3\nc = 0x10\nd = [true, [2]]\n[t.u]\nv = 1\n[[s]]\nh = 'x'\n[[s]]\nh = 'z'": "/a=yes /b=1e3 /c=0x10 /d/0=true /d/1/0=2 /s/0/h=x /s/1/h=z /t/u/v=1",
		"a = 2024-07-06\nb = 07:32:00\nc = 2024-07-06T07:32:00.5\nd = 2024-07-06T07:32:00-05:00":      "/a=2024-07-06 /b=07:32:00 /c=2024-07-06T07:32:00.5 /d=2024-07-06T07:32:00-05:00",
	})
}

func bomb() string {
	text := "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := range 30 {
		text += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 10))
	}
	return text
}

func TestMalformed(t *testing.T) {
	const head = "top:\n  one: 1\n  two: 2\n"
	for _, c := range []struct{ text, want string }{
		{head + " pw: hunter2\nz: 1\n", "v.yaml:4: the line does not fit"},
		{head + "\tpw: hunter2\nz: 1\n", "v.yaml:4: the line is indented with a tab"},
		{head + "  pw:\u00a0hunter2\n  z: 1\n", "v.yaml:4: the line holds a no-break space"},
		{"top:\n  pw:\u00a0hunter2\n  z: 1\n", "v.yaml:2: the line holds a no-break space"},
		{"// hunter2\n{\n\"a\": 1}", "v.json:1: JSON has no comments"},
		{head + "pw: *hunter2\nz: 1\n", "v.yaml:4: a value starts with *"},
		{head + "pw: @hunter2\nz: 1\n", "v.yaml:4: a name or value starts with"},
		{head + "pw: a: hunter2\nz: 1\n", "v.yaml:4: a colon is out of place"},
		{head + "pw:hunter2\nz: 1\n", "v.yaml:4: the line lacks a colon"},
		{head + "pw: \"hunter2\nz: 1\n", "v.yaml:4: a quote is not closed"},
		{"pw: \"hunter2\nz: 1\n", "v.yaml:1: a quote is not closed"},
		{head + "pw: \"C:\\hunter2\"\nz: 1\n", "v.yaml:4: a backslash"},
		{head + "pw: [hunter2\nz: 1\n", "v.yaml:4: a list lacks"},
		{head + "pw: {{hunter2}}\n", "v.yaml:4: a list or map is used as a name"},
		{head + "pw: hunter2\xe9\n", "v.yaml:4: the file is not UTF-8"},
		{head + "pw: hunter2\x01\nz: 1\n", "v.yaml:4: the line holds a control character"},
		{head + "pw: !!int hunter2\n", "v.yaml:4: the value of /pw is not a valid !!int"},
		{head + "pw: !!binary hunter2\n", "v.yaml:4: the value of /pw is not base64"},
		{head + "<<: hunter2\n", `v.yaml:4: "<<" can merge only maps`},
		{head + "a: &hunter2 [*hunter2]\n", "v.yaml:4: an alias refers to the value that holds it"},
		{head + "a: &a {<<: *a}\n", "v.yaml:4: an alias refers to the value that holds it"},
		{bomb(), "v.yaml:7: aliases expand past the limit"},
		{strings.Repeat("{"+strings.Repeat("k", 100)+": ", 5000) + strings.Repeat("}", 5000), "v.yaml:1: the full paths of the keys exceed the limit"},
		{"\n- hunter2\n", "v.yaml:2: the top level is a list"},
		{"PW=hunter2\n", "v.yaml:1: the top level is plain text"},
		{"{\n\"a\": 1,\n\"pw\": \"hunter2\"\n\"z\": 1}", "v.json:4: this is not valid JSON"},
		{"{\n\"pw\": \"hunter2\n", "v.json:2: the JSON ends too early"},
		{"{\n// hunter2\n\"a\": 1}", "v.json:2: JSON has no comments"},
		{"{\n// hunter2\n\"a\": 1}", "v.yaml:2: YAML and JSON have no comments"},
		{"  a: 1\npw: hunter2\n", "v.yaml:2: the line does not fit the top level"},
		{"a: [" + strings.Repeat("1,", maxValues) + "]", "v.yaml:1: the file exceeds the limit of 2.25 million"},
		{"{a: [" + strings.Repeat("1,", maxValues/20) + "]}", "v.yaml:1: the file exceeds the limit of 2.25 million"},
		{`{"a": [` + strings.Repeat("null,", maxValues) + "1]}", "v.json:1: the file exceeds the limit of 2.25 million"},
		{"a = '" + strings.Repeat("x", maxTOMLSize) + "'", "v.toml:1: the file is larger than the limit of 16 MiB"},
		{"a = [" + strings.Repeat("{},", maxValues/10) + "]", "v.toml:1: the file exceeds the limit of 2.25 million"},
		{"\npw = hunter2", "v.toml:2: pw is not a string"},
	} {
		name, _, _ := strings.Cut(c.want, ":")
		_, err := pairs(name, c.text)
		if got := fmt.Sprint(err); !strings.HasPrefix(got, c.want) || !strings.Contains(got, "; ") || strings.Contains(got, "hunter2") {
			t.Errorf("%.80q: got %q, want %q, a fix and no value", c.text, got, c.want)
		}
	}
}

func TestVerbatim(t *testing.T) {
	for _, c := range [][3]string{
		{"v.yaml", "a: [1.10, NO, 0644, 1e3, 18446744073709551615, “x”]\nb: ~\nc:\nd: !!int 0x10", "/a/0=1.10 /a/1=NO /a/2=0644 /a/3=1e3 /a/4=18446744073709551615 /a/5=“x” /d=16"},
		{"v.json", `{"a": [1.10, 1E3, -0, true, null]}`, "/a/0=1.10 /a/1=1E3 /a/2=-0 /a/3=true"},
		{"v.toml", "1.2 = 1.10 # = 1\r\n[[t]]\na = [0o644, [1_000], {3 = 1e3, 4 = +inf}, '= 1', 1979-05-27 07:32:00.10Z]",
			"/1/2=1.10 /t/0/a/0=0o644 /t/0/a/1/0=1_000 /t/0/a/2/3=1e3 /t/0/a/2/4=+inf /t/0/a/3== 1 /t/0/a/4=1979-05-27 07:32:00.10Z"},
	} {
		d, err := parse(c[0], []byte(c[1]), true)
		if err != nil {
			t.Fatal(err)
		}
		var words []string
		for _, e := range d.entries {
			words = append(words, e.key+"="+e.value)
		}
		if got := strings.Join(words, " "); got != c[2] {
			t.Errorf("%s: got %q, want %q", c[0], got, c[2])
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"a: &a {b: [1, ! 2]}\n<<: *a\n---\n", `{"a": [1.0, null]}`, "a = {b = [1]}", "[[a.1]]\n'../b' = [1.10, \"\"\"=1\"\"\"\", 1979-05-27 07:32:00]", "\xff\xfea\x00", "{", bomb()} {
		f.Add(seed)
	}
	form := regexp.MustCompile(`(?s)^v\.\w+:[1-9]\d*: .+; .+`)
	f.Fuzz(func(t *testing.T, text string) {
		for _, name := range []string{"v.yaml", "v.json", "v.toml"} {
			d, err := parse(name, []byte(text), false)
			typed, typedErr := parse(name, []byte(text), true)
			if err != nil && !form.MatchString(err.Error()) || fmt.Sprint(err) != fmt.Sprint(typedErr) {
				t.Fatalf("error %q lacks a line, cause or fix, or is not the verbatim one, %q", err, typedErr)
			}
			if err != nil {
				continue
			}
			if len(d.entries) != len(typed.entries) {
				t.Fatalf("%s has %d keys, but %d verbatim", name, len(d.entries), len(typed.entries))
			}
			for i, e := range typed.entries {
				if e.key != d.entries[i].key || e.key != path.Join("/", e.key) || e.hint != noHint {
					t.Errorf("%s: verbatim gave %+v for %+v", name, e, d.entries[i])
				}
				if e.value != d.entries[i].value && !strings.Contains(text, e.value) && utf8.ValidString(text) {
					t.Errorf("%s: %q was not typed", name, e.value)
				}
			}
		}
	})
}

func TestInvisibleCharacterInAName(t *testing.T) {
	for text, want := range map[string]string{
		"a: 1\n\u200bb: 2\n":          "line 2 of v.yaml starts or ends with an invisible",
		"a: 1\nb\u00a0: 2\n":          "line 2 of v.yaml starts or ends with an invisible",
		"a:\n\u00a0\u00a0b: 2\n":      "Line 2 of v.yaml is indented with no-break spaces",
		"{\"a\": 1,\n\"\ufeffb\": 2}": "line 2 of v.yaml starts or ends with an invisible",
	} {
		if d, err := parse("v.yaml", []byte(text), false); err != nil || !strings.Contains(d.warning, want) {
			t.Errorf("%q: got %+v, %v", text, d, err)
		}
	}
}
