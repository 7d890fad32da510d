package template

import (
	"strings"
	"testing"
)

func TestCheck(t *testing.T) {
	in := withPartials(Input{Roots: []string{"/app"}},
		"bad", "\n{{nope}}", "far", `{{getv "/db"}}`, "self", `{{include "self"}}{{include "d"}}`, "open", "{{if 1}}",
	)
	for source, want := range map[string][]string{
		`{{getv "/app/a" | default 1 | quote}}{{ls "/"}}{{gets "/*/a"}}{{getv (print "/x")}}`:    nil,
		`{{define "d"}}{{end}}{{include "self"}}{{template "d"}}{{1 | add 2}}{{hostname | len}}`: nil,
		"\n{{end}}": {"E f:2:1: unexpected {{end}}"},
		"{{gtev 1}}\n{{nindnet 2 .}}{{sprig_jion}}":                {`E f:1:3: function "gtev"`, `E f:2:3: function "nindnet" not defined; did you mean "nindent"?`, `"sprig_join"?`},
		`{{define "row"}}{{end}}{{template "rows"}}`:               {`E f:1:35: template "rows" not defined; did you mean "row"?`},
		`{{toUpper getv "/app/a"}}`:                                {"E f:1:3: wrong number of args for toUpper: want 1 got 2", "E f:1:11: wrong number of args for getv: want at least 1 got 0"},
		`{{. | replace "a" "b"}}{{if not}}{{end}}`:                 {"write sprig_replace", "for not: want 1 got 0"},
		`{{include "no"}}{{include "../x"}}`:                       {`E f:1:3: include: the partial "no" does not exist`, "is outside"},
		`{{include "bad"}}{{include "bad"}}`:                       {`E bad:2:3: function "nope" not defined (included from f:1:3)`},
		`{{include "open"}}{{nope}}`:                               {"E open:1:9: unexpected end of file", "E f:1:21"},
		`{{getv "/db"}}{{"/db" | get}}`:                            {`E f:1:3: getv: "/db" finds nothing`, "E f:1:25: get"},
		`{{include "far"}}`:                                        {"E far:1:3"},
		`{{if .}}{{include "far"}}{{end}}`:                         {"W far:1:3"},
		`{{getv "/db" ""}}{{"" | getv "/db"}}{{getv "/apple"}}`:    {"W f:1:3", "W f:1:25", "W f:1:39"},
		`{{exists "/db"}}{{gets "/db/*"}}{{tree "/db"}}`:           {"W f:1:3", "W f:1:19", "W f:1:35"},
		`{{or 1 (getv "/db")}}{{define "a"}}{{getv "/db"}}{{end}}`: {"W f:1:9", "W f:1:38"},
		`{{datetime.Year}}{{randAlpha 3}}{{cgetv "/app/a"}}`:       {"W f:1:3: datetime returns a different", "W f:1:20: randAlpha", "W f:1:35: cgetv needs a PGP keyring"},
	} {
		var got []string
		errs, warnings := Check("f", []byte(source), Options{}, in)
		for _, e := range errs {
			got = append(got, "E "+e)
		}
		for _, w := range warnings {
			got = append(got, "W "+w)
		}
		ok := len(got) == len(want)
		for i := 0; ok && i < len(want); i++ {
			ok = strings.Contains(got[i], want[i])
		}
		if !ok {
			t.Errorf("%s\n got %q\nwant %q", source, got, want)
		}
	}
	if errs, _ := Check("f", []byte(`{{getv "/a"}}`), Options{}, Input{}); len(errs) != 1 {
		t.Errorf("with no keys, got %q", errs)
	}
}
