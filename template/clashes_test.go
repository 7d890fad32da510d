package template

import (
	"fmt"
	"strings"
	"testing"
)

func TestOtherArgumentOrderIsAnError(t *testing.T) {
	for source, want := range map[string]string{
		`{{"site.conf" | trimSuffix ".conf"}}`:      "f:1:17: trimSuffix: the text comes first, so the piped value is used as SUFFIX; write trimSuffix TEXT SUFFIX, or TEXT | sprig_trimSuffix SUFFIX",
		`{{if getv "/a" | contains "x"}}{{end}}`:    "TEXT | sprig_contains PART",
		`{{range (. | split ",")}}{{end}}`:          "TEXT | splitList SEP",
		`{{trimPrefix (getv "/a") "x-"}}`:           "write TEXT | trimPrefix PREFIX",
		`{{"a.b" | regexReplaceAll "[.]" "_"}}`:     "f:1:11: regexReplaceAll: the piped value is used as the replacement, not as the text to search; write regexReplaceAll REGEX TEXT NEW",
		`{{. | mustRegexReplaceAllLiteral "a" ""}}`: "write mustRegexReplaceAllLiteral REGEX TEXT NEW",
		`{{regexReplaceAll "(a)" "$1-" .}}`:         "the last argument is used as the replacement",
	} {
		_, err := Compile("f", []byte(source), Options{})
		errs, _ := Check("f", []byte(source), Options{}, input())
		if !strings.Contains(fmt.Sprint(err), want) || len(errs) != 1 || errs[0] != fmt.Sprint(err) {
			t.Errorf("%s\n got %v and %q\nwant %s", source, err, errs, want)
		}
	}
}

func TestDoubtfulCallsKeepTheirResult(t *testing.T) {
	const declare = `{{$s := "a,b"}}{{$c := ","}}`
	for _, c := range []struct{ source, output, hint string }{
		{`{{"," | split $s}} {{"b" | contains $s}} {{",b" | trimSuffix $s}} {{split "a,b" ","}} {{contains "a b" $c}}`, "[a b] true a [a b] false", ""},
		{`{{$s | splitList ","}} {{$s | sprig_trimSuffix "b"}} {{$s | sprig_contains "b"}}`, "[a b] a, true", ""},
		{`{{$s | trimPrefix "a"}} {{trimPrefix "a" $s}} {{$s | trimPrefix $c}} {{sprig_trimPrefix "a" "ab"}}`, ",b ,b a,b b", ""},
		{`{{camelcase "a_b" | untitle}} {{sprig_camelcase "a_b"}}`, "aB AB", ""},
		{`{{regexReplaceAll "," $s "_"}} {{"_" | regexReplaceAll "," $s}} {{regexReplaceAll "b" $s $c}} {{regexReplaceAll "X" "aXb" $c}}`, "a_b a_b a,, a,b", ""},
		{`{{$s | regexReplaceAll "[^a-z]" "_"}}`, "a,b", "regexReplaceAll: the piped value is used as the replacement"},
		{`{{$s | regexReplaceAllLiteral "a" $c}}`, ",", "regexReplaceAllLiteral: the piped value"},
		{`{{regexReplaceAll "[^a-z]" "_" $s}}`, "a,b", "regexReplaceAll: the last argument"},
		{`{{$c | split $s}}`, "[a b]", "split: the text comes first"},
		{`{{trimSuffix "b" $s}}`, "b", "trimSuffix: the text comes first"},
		{`{{trimPrefix $c $s}}`, "a,b", "trimPrefix: the text comes last"},
		{`{{camelcase "a_b"}}`, "AB", "camelcase: it returns SettingName"},
	} {
		tmpl := compile(t, declare+c.source)
		wantOutput(t, tmpl, Input{}, c.output)
		_, warnings := Check(tmpl.file, []byte(tmpl.source), Options{}, Input{})
		hints := hintsOf(t, tmpl, Input{})
		if len(hints) != min(1, len(c.hint)) || !strings.Contains(fmt.Sprint(hints), c.hint) || fmt.Sprint(hints) != fmt.Sprint(warnings) {
			t.Errorf("%s\n got %q and %q\nwant %q", c.source, hints, warnings, c.hint)
		}
	}
	if hints := hintsOf(t, compile(t, `{{list 1 2 | reverse}}`), Input{}); !strings.Contains(fmt.Sprint(hints), "sprig_reverse") {
		t.Errorf("got %q", hints)
	}
}
