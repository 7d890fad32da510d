package template

import (
	"fmt"
	"strings"
	"testing"
	text "text/template"

	"github.com/Masterminds/sprig/v3"
)

// Each function must treat any character as Sprig's treats an ASCII letter.
func TestTextFunctionsCountCharacters(t *testing.T) {
	calls := []string{"nospace .", "initials ."}
	for n := -1; n < 16; n += 2 {
		calls = append(calls, fmt.Sprint("trunc ", n, " ."), fmt.Sprint("trunc ", -n, " ."), fmt.Sprint("abbrev ", n, " ."),
			fmt.Sprint("wrap ", n, " ."), fmt.Sprint("wrapWith ", n, ` "<>" .`))
		for m := -1; m < 16; m++ {
			calls = append(calls, fmt.Sprint("substr ", n, m, " ."), fmt.Sprint("abbrevboth ", n, m, " ."))
		}
	}
	wide := strings.NewReplacer("a", "à", "b", "e\u0301", "c", "日", "d", "👩‍👩‍👧", "f", "🇩🇪", "g", "कि")
	functions := sprig.TxtFuncMap()
	for _, call := range calls {
		ours, theirs := compile(t, "{{"+call+"}}"), text.Must(text.New("").Funcs(functions).Parse("{{"+call+"}}"))
		for _, s := range []string{"", "abc", "abcdfg1234567890gfdcba", " ab  cdfg a\r\nbc dfgabcd f "} {
			var want strings.Builder
			if theirs.Execute(&want, s) == nil {
				wantOutput(t, ours, Input{Data: s}, want.String())
				wantOutput(t, ours, Input{Data: wide.Replace(s)}, wide.Replace(want.String()))
			}
		}
	}
}

func TestTextFunctionsBeyondASCII(t *testing.T) {
	for source, want := range map[string]string{
		`{{nospace "é ü\u00a0\u3000à"}}`:                                                         "éüà",
		`{{title "élan über"}} {{untitle "Élan Über"}} {{swapcase "Éü"}}`:                        "Élan Über élan über éÜ",
		`{{snakecase "ÉtéÜber"}} {{kebabcase "ПриветМир"}} {{sprig_camelcase "été_über"}}`:       "été_über привет-мир ÉtéÜber",
		`{{snakecase "E\u0301te\u0301Bon"}} {{title "e\u0301te\u0301"}} {{swapcase "e\u0301t"}}`: "e\u0301te\u0301_bon E\u0301te\u0301 E\u0301T",
		`{{snakecase "日本語 abc"}} {{sprig_camelcase "e\u0301t_a"}}`:                               "日本語_abc E\u0301tA",
		`{{shuffle "e\u0301e\u0301e\u0301"}} {{trimAll "é" "éaé"}}`:                              "e\u0301e\u0301e\u0301 a",
	} {
		wantOutput(t, compile(t, source), Input{}, want)
	}
}

func TestSprigErrorsAreNotResults(t *testing.T) {
	for source, want := range map[string]string{
		`{{b64dec "!"}}`: "not base64", `{{b32dec "!"}}`: "not base32", `{{regexMatch "(" ""}}`: "regexMatch failed",
		`{{toPrettyJson (float64 "inf")}}`: "toPrettyJson failed", `{{substr 2 1 "abc"}}`: "past the end",
	} {
		wantError(t, compile(t, source), Input{}, want)
	}
	wantOutput(t, compile(t, `{{b64enc "é" | b64dec}}{{b32enc "é" | b32dec}} {{regexMatch "a" "a"}}`), Input{}, "éé true")
}
