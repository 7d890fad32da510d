package template

import (
	"strings"
	"testing"
)

func TestCheckFields(t *testing.T) {
	type item struct{ Name, Key string }
	check := func(data any, cases map[string]string) {
		for source, want := range cases {
			in := withPartials(Input{Roots: []string{"/"}, Data: data}, "f", source, "any", "{{.X.Y}}", "bad", `{{(get "/a").Vaule}}`)
			errs, warnings := Check("f", []byte(source), Options{}, in)
			var got string
			for kind, messages := range map[string][]string{"E ": errs, "W ": warnings} {
				for _, message := range messages {
					if !strings.Contains(message, "on every call") {
						got += kind + message + "\n"
					}
				}
			}
			if !strings.Contains(got, want) || strings.Count(got, "\n") != min(len(want), 1) {
				t.Errorf("%s\n got %q\nwant %q", source, got, want)
			}
		}
	}
	check(item{}, map[string]string{
		`{{.Name}}{{$.Key}}{{with .}}{{.Name}}{{end}}`: "",
		`{{.Nme}}`:                          "E f:1:3: this value has no field .Nme; did you mean .Name?",
		`{{.Value}}`:                        "it has .Key, .Name",
		`{{.Name.X}}`:                       "E f:1:8: text has no field .X",
		`{{.Nme.X}}`:                        "E f:1:3: ",
		`{{range ls "/"}}{{$.name}}{{end}}`: "E f:1:20: this value has no field .name; did you mean .Name?",
		`{{range ls "/"}}{{.Name}}{{else}}{{.Name}}{{end}}`:         "E f:1:19: text",
		`{{with get "/a"}}{{.Value}}{{else}}{{.Name}}{{end}}`:       "",
		`{{if .A}}{{template "f" dict}}{{end}}`:                     "",
		`{{if .A}}{{include "f" dict}}{{end}}`:                      "",
		`{{define "d"}}{{.X}}{{$.X}}{{end}}{{template "d" .Kye}}`:   "did you mean .Key?",
		`{{include "any" (dict)}}{{block "b" dict}}{{.Any}}{{end}}`: "",
	})
	check(nil, map[string]string{
		`{{.Name}}`:                            "E f:1:3: there is no field .Name",
		`{{.Name | default "a"}}`:              "W f:1:3",
		`{{if .Name}}{{.Name}}{{end}}`:         "W f:1:6",
		`{{if .}}{{.Name}}{{end}}`:             "",
		`{{with .}}{{.Name}}{{end}}`:           "",
		`{{range gets "/*"}}{{.Vaule}}{{end}}`: "did you mean .Value?",
		`{{(gets "/*").Key}}`:                  "a list has no field .Key",
		`{{include "bad"}}`:                    "E bad:1:13: this value has no field .Vaule (included from f:1:3)",

		`{{range $i, $p := gets "/*" | sortKVByLength | reverse}}{{$p.Kye}}{{end}}`: "did you mean .Key?",
		`{{$l := gets "/*"}}{{$l.Len}}{{(index $l 0).Key}}{{(first $l).Kye}}`:       "did you mean .Key?",
		`{{range lookupSRV "a" "b" "c"}}{{.Target}}{{.Prot}}{{end}}`:                "did you mean .Port?",
		`{{with pkiCert "p/issue/r"}}{{.Key}}{{.CAChain}}{{.key}}{{end}}`:           "did you mean .Key?",
		`{{datetime.UTC.Format "x"}}{{now.Month.String}}{{(now.Add 1).Yer}}`:        "did you mean .Year?",

		`{{(json "{}").a.b}}{{(dict).a.b}}{{(tree "/").a.b}}{{range jsonArray "[]"}}{{.a}}{{end}}{{(semver "1.0.0").Major}}`: "",
		`{{$x := ""}}{{range gets "/*"}}{{if $x}}{{$x.Key}}{{end}}{{$x = .}}{{end}}`:                                         "",
		`{{$x := get "/a"}}{{if 1}}{{$x := ""}}{{end}}{{with $x := now}}{{$x.Year}}{{end}}{{$x.Key}}`:                        "",
		`{{(or "" (get "/a")).Key}}{{(default (get "/a") "").Key}}{{range 3}}{{.}}{{end}}`:                                   "",
	})
}
