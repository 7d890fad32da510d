package template

import (
	"slices"
	"strings"
	"testing"
)

var brackets = Options{Delimiters: Delimiters{"[[", "]]"}}

func TestDelimitersApplyToPartials(t *testing.T) {
	in := input("/a", "1")
	in.Include = func(name string) (string, []byte, error) { return name, []byte(`{{getv "/a"}} [[getv "/a"]]`), nil }
	tmpl, err := Compile("t", []byte("{{ $x }} [[/* c */ -]]\n[[include \"p\"]]"), brackets)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := tmpl.Render(t.Context(), in); string(got) != `{{ $x }} {{getv "/a"}} 1` {
		t.Errorf("got %q, %v", got, err)
	}
	if errs, warnings := Check("t", []byte(`{{nope}}[[include "p"]]`), brackets, Input{Roots: []string{"/"}, Include: in.Include}); errs != nil || warnings != nil {
		t.Errorf("Check gives %q and %q", errs, warnings)
	}
}

func TestMessagesUseTheDelimiters(t *testing.T) {
	for source, want := range map[string]string{
		"[[if 1]]":         "define and block with [[end]]",
		"[[end]]":          "unexpected [[end]]; remove it",
		"[[break]]":        "[[break]] outside [[range]]",
		"[[getv":           "unclosed action; close it with ]]",
		"[[/* a":           "close it with */]]",
		`[[getv "/a" ] b`:  "close the action with ]]",
		`[[getv "/a" }}`:   "close the action with ]]",
		`[[template "x"]]`: "define it in this file with [[define]]",
		`[[include "x"]]`:  "make it with [[define]]",
		"[\x00[\x00":       "UTF-16, in which [[ is not recognized",

		strings.Repeat("[[if 1]]", maxDepth+1): "10,000 levels; close each with [[end]]",
	} {
		if errs, _ := Check("t", []byte(source), brackets, Input{}); len(errs) != 1 || !strings.Contains(errs[0], want) {
			t.Errorf("%.20q gives %q, want %q", source, errs, want)
		}
	}
	if _, err := Compile("t", []byte(strings.Repeat("{{if 1}}", maxDepth+1)), brackets); err != nil {
		t.Errorf("plain text counts as nesting: %v", err)
	}
}

func TestExcerptWithDelimiters(t *testing.T) {
	for source, d := range map[string]Delimiters{"{{a}} [[1]] [[$x]] [[2]]": {"[[", "]]"}, "{{a}} @@1@@ @@$x@@ @@2@@": {"@@", "@@"}} {
		_, err := Compile("t", []byte(source), Options{Delimiters: d})
		if got := Excerpt(err); !slices.Equal(got, []string{source, "            ^"}) {
			t.Errorf("got %q", got)
		}
	}
}
