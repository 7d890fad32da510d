package template

import (
	"testing"
	"text/template/parse"
)

const declareDoc = `{{$d := json (getv "/doc")}}` + "\n"

func withDoc() Input {
	in := input("/doc", `{"port":80,"null":null,"list":[null],"text":"<no value>"}`)
	return withPartials(in, "p", "\n\n{{.prot}}")
}

func TestNoValueFailsTheRender(t *testing.T) {
	for source, want := range map[string]string{
		`{{(json (getv "/doc")).prot}}`:                           `:2:3: (json (getv "/doc")).prot has no value`,
		`{{$d.null}}`:                                             `:2:3: $d.null has no value`,
		`{{index $d "prot"}}`:                                     `index $d "prot" has no value`,
		`{{with $d}}{{.prot}}{{end}}`:                             `:2:14: .prot has no value`,
		`{{range $v := $d.list}}{{$v}}{{end}}`:                    `$v (from $d.list) has no value`,
		`{{$p := $d.prot}}{{$p}}`:                                 `$p (from $d.prot) has no value`,
		`{{.Name}}`:                                               `.Name has no value`,
		`{{range ls "/"}}{{$.x}}{{end}}`:                          `$.x has no value`,
		`{{range ls "/no"}}{{else}}{{.}}{{end}}`:                  `. has no value`,
		`{{if ls "/"}}{{.}}{{end}}`:                               `. has no value`,
		`{{$v := ""}}{{range 2}}{{$v}}{{$v = $d.prot}}{{end}}`:    `$v has no value`,
		`{{if or 1 ($v := 1)}}{{end}}{{$v := $d.prot}}{{$v}}`:     `$v has no value`,
		`{{if not ($v := $d.prot)}}{{$v}}{{end}}`:                 `$v (from $d.prot) has no value`,
		`{{or "" $d.prot}}`:                                       `or "" $d.prot has no value`,
		`{{$d.prot | or ""}}`:                                     `has no value`,
		`{{(tree "/").x}}`:                                        `has no value`,
		`{{(sprig_split "," "a")._1}}`:                            `._1 has no value`,
		`{{first (list)}}`:                                        `first (list) has no value`,
		`{{define "a"}}{{.b}}{{end}}{{template "a" (map "c" 1)}}`: `.b has no value`,
		`{{print "a" $d.prot}}`:                                   `:2:3: $d.prot has no value`,
		`{{$d.prot | println}}`:                                   `$d.prot has no value`,
		`{{printf "%%%*d %[3]s" 1 2 $d.prot}}`:                    `$d.prot has no value`,
		`{{getv (printf "/%v" $d.prot)}}`:                         `$d.prot has no value`,
		`{{html $d.prot}}`:                                        `$d.prot has no value`,
		`{{$d.prot | toString}}`:                                  `$d.prot has no value`,
		`{{$d.prot | quote}}`:                                     `$d.prot has no value`,
		`{{dict "a" nil $d.prot 1}}`:                              `$d.prot has no value`,
	} {
		wantError(t, compile(t, declareDoc+source), withDoc(), want)
	}
	const want = `p:3:3: .prot has no value, because it is missing or null (included from dir/t.tmpl:2:3); correct the name, or add | default ""`
	if _, err := compile(t, declareDoc+`{{include "p" $d}}`).Render(t.Context(), withDoc()); err == nil || err.Error() != want {
		t.Errorf("got %v\nwant %s", err, want)
	}
}

func TestMissingValueCanBeTested(t *testing.T) {
	const source = `{{if $d.prot}}x{{end}}{{with $d.null}}x{{end}}{{range $d.prot}}x{{end}}{{$p := $d.prot}}` +
		`{{$d.prot | default ""}}{{or $p 1}} {{printf "%T" $p}} {{toJson $p}} {{cat "a" $p}} {{$p | sprig_join ","}}{{$d.text}}`
	wantOutput(t, compile(t, declareDoc+source), withDoc(), "\n1 <nil> null a <no value>")
}

func TestPlainValuesCostNoGuard(t *testing.T) {
	tmpl := compile(t, upstreams+`{{range $i, $name := reverse (ls "/")}}{{$i}}{{index (split $name ".") 0}}{{(get $name).Key}}{{end}}`)
	for id := range nodes[*parse.IdentifierNode](tmpl) {
		if id.Ident == printGuard {
			t.Errorf("a guard at %s", tmpl.place(id.Pos))
		}
	}
}
