package template

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"
)

// withPartials serves these names and sources, given in turn. A name with "locked" in it cannot be read.
func withPartials(in Input, namesAndSources ...string) Input {
	in.Include = func(name string) (string, []byte, error) {
		for p := range slices.Chunk(namesAndSources, 2) {
			if p[0] == name {
				return name, []byte(p[1]), nil
			}
		}
		if strings.Contains(name, "locked") {
			return "", nil, fmt.Errorf("open %s: %w", name, fs.ErrPermission)
		}
		return "", nil, fs.ErrNotExist
	}
	return in
}

func TestInclude(t *testing.T) {
	in := withPartials(input("/kind", "dot"),
		"p/dot", "<{{.}}>", "bom", "\ufeffx", "empty", "", "t.tmpl", "a file", "uses", `{{include "d" 1}}`,
		"count", `{{if .}}{{include "count" (sub . 1)}}{{end}}.`,
	)
	for source, want := range map[string]string{
		`a{{include "p/dot" "x" | upper}}b{{"y" | include "./p//dot"}}`:   "a<X>b<y>",
		`{{include (print "p/" (getv "/kind")) 1}}`:                       "<1>",
		`a{{include "bom"}}{{include "empty"}}`:                           "ax",
		`{{define "bom"}}defined{{end}}{{include "bom"}}`:                 "defined",
		`{{define "d"}}d{{.}}{{end}}{{include "uses"}}`:                   "d1",
		`{{include "t.tmpl"}}`:                                            "a file",
		`{{include "count" 99 | len}}`:                                    "100",
		`{{range 20000}}{{if include "bom"}}{{continue}}{{end}}{{end}}ok`: "ok",
	} {
		wantOutput(t, compile(t, source), in, want)
	}
}

func TestIncludeErrors(t *testing.T) {
	in := withPartials(input("/a", "locked-hunter2", "/up", "../hunter2"),
		"outer", "\n {{include `inner`}}", "inner", `{{getv "/no"}}`, "broken", "\n{{end}}", "self", `{{include "self"}}`,
		"fails", `{{fail .}}`,
	)
	for source, want := range map[string]string{
		`{{include "outer"}}`:              `inner:1:3: getv: key "/no" does not exist (included from outer:2:4, from dir/t.tmpl:1:3); set`,
		"\n{{if include `broken`}}{{end}}": `broken:2:1: unexpected {{end}} (included from dir/t.tmpl:2:6); remove`,
		`{{include "self"}}`:               `limit of 100 levels (included from self:1:3, from self:1:3, from ..., from dir/t.tmpl:1:3);`,
		`{{include "fails" "say why"}}`:    `fails:1:3: fail: say why (included`,
		`{{include "no"}}`:                 `dir/t.tmpl:1:3: include: the partial "no" does not exist;`,
		`{{include "locked"}}`:             `cannot be read: open locked: permission denied;`,
		`{{include (getv "/a")}}`:          `the partial "***" cannot be read;`,
		`{{include (getv "/up")}}`:         `the partial "***" is outside the templates directory;`,
		`{{include "a/../../b"}}`:          `is outside`,
		`{{include "/outer"}}`:             `is outside`,
		`{{include ""}}`:                   `is not a file path`,
		`{{include "outer" 1 2}}`:          `at most one value`,
	} {
		if _, err := compile(t, source).Render(t.Context(), in); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\n got %v\nwant %s", source, err, want)
		}
	}
	_, err := compile(t, `{{include "outer"}}`).Render(t.Context(), in)
	if got := Excerpt(err); !slices.Equal(got, []string{`{{getv "/no"}}`, "  ^"}) {
		t.Errorf("got the excerpt %q", got)
	}
}

func TestPartialIsCompiledOnlyWhenItChanges(t *testing.T) {
	tmpl := compile(t, `{{include "p"}}`)
	wantOutput(t, tmpl, withPartials(input("/a", "1"), "p", `{{getv "/a"}}`), "1")
	first := tmpl.partials["p"]
	wantOutput(t, tmpl, withPartials(input("/a", "2"), "p", `{{getv "/a"}}`), "2")
	if tmpl.partials["p"] != first {
		t.Error("the same bytes were compiled again")
	}
	wantOutput(t, tmpl, withPartials(Input{}, "p", "edited"), "edited")
}

func TestIncludesShareTheOutputLimit(t *testing.T) {
	tmpl := compile(t, `{{define "a"}}{{repeat 100000 "x"}}{{include "a"}}{{end}}{{include "a"}}`)
	tmpl.maxBytes = 1 << 20
	wantError(t, tmpl, Input{}, "the rendered file is larger than the limit of 1 MiB")
}
