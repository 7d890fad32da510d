package template

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/confd/confd/memkv"
)

func TestCompileErrors(t *testing.T) {
	for source, want := range map[string]string{
		"a\r\né {{getV \"/a\"}} {{nope}}": `:2:5: function "getV" not defined; did you mean "getv"?`,
		"\ufeff{{lenn 1}}":                `:1:3: function "lenn" not defined; did you mean "len"?`,
		`{{key "a"}}`:                     `:1:3: function "key" not defined; it is a consul-template function, so see docs/from-consul-template.md`,
		`{{prinft "a"}}`:                  `:1:3: function "prinft" not defined; did you mean "print"?`,
		`{{frobnicate}}`:                  `:1:3: function "frobnicate" not defined; see the functions in docs/functions.md`,
		`{{if 0}}{{cgetv "/a"}}{{end}}`:   `:1:11: cgetv needs a PGP keyring; give one with -secret-keyring`,
		"{{if 1}}\n":                      `:1:9: unexpected end of file; close each if, range, with, define and block with {{end}}`,
		"\n{{end}}":                       `:2:1: unexpected {{end}}; remove it, or add the if, range or with that it closes`,
		"\n{{getv\n\n":                    `:2:1: unclosed action; close it with }}`,
		"{{getv \"/a}}\n":                 `:1:1: unterminated quoted string; add the closing quote`,
		`{{getv '/a'}}`:                   `:1:1: malformed character constant: '/a'; put text in double quotes`,
		`{{getv /a}}`:                     `:1:1: unexpected "/" in operand; put the key in double quotes`,
		`{{getv “/a”}}`:                   `:1:1: unrecognized character in action: U+201C '“'; use straight quotes (") and hyphens`,
		`{{$x}}`:                          `:1:1: undefined variable "$x"; declare it with := in this block or one around it`,
		`{{1 | 2}}`:                       `:1:1: non executable command in pipeline stage 2; check the syntax of this action`,
	} {
		const file = "a: b/100%d: é.tmpl"
		if _, err := Compile(file, []byte(source), Options{}); err == nil || err.Error() != file+want {
			t.Errorf("%q\n got %v\nwant %s", source, err, file+want)
		}
	}
}

func TestRenderErrors(t *testing.T) {
	in := input("/svc/web/a", "1", "/other/db", "2")
	for source, want := range map[string]string{
		"a\r\n é{{getv \"/no\"}}":                                `:2:5: getv: key "/no" does not exist; set it`,
		"{{define \"x\"}}\n{{get .}}{{end}}{{template `x` ``}}":  `:2:3: get: key "" does not exist`,
		`{{range ls "/other"}}{{getv (print "/svc/" .)}}{{end}}`: `key "/svc/db" does not exist`,
		`{{getv "/a>: b%s"}}`:                                    `key "/a>: b%s" does not exist`,
		`{{gets "/svc/["}}`:                                      `gets: the pattern "/svc/[" is malformed`,
		`{{$x := ls "/"}}{{if (len $x) ne 0}}{{end}}`:            `the operator comes first: write ne (len $x) 0`,
		`{{$x := 1}}{{if $x eq 1}}{{end}}`:                       `write eq $x 1`,
		`{{$y := (len "a") gt 0}}`:                               `write gt (len "a") 0`,
		`{{range gets "/*/db"}}{{.Value eq "a"}}{{end}}`:         `write eq .Value "a"`,
		`{{(get "/other/db").Key 1}}`:                            `Key has arguments but`,
		`{{(map).a 1}}`:                                          `a is not a method but has arguments`,
		"{{`a\nb` 1}}":                                           "non-function `a\\nb`",
		`{{define "row"}}{{end}}{{template "rows"}}`:             `template "rows" not defined; did you mean "row"?`,
		`{{toUpper getv "/a"}}`:                                  `wrong number of args for toUpper: want 1 got 2`,
		`{{add "1" 2}}`:                                          `expected integer; found "1"`,
		`{{toUpper .x}}`:                                         `invalid value; expected string`,
		`{{len .x}}`:                                             `len: the value is missing`,
		`{{18446744073709551615}}`:                               `overflows int`,
		`{{map "a"}}`:                                            `map: the number of arguments is odd`,
		`{{mod 1 0}}`:                                            `mod: division by zero`,
		`{{json "[]"}}`:                                          `read a list with jsonArray`,
		`{{jsonArray "{}"}}`:                                     `read an object with json`,
	} {
		wantError(t, compile(t, source), in, want)
	}
}

func TestErrorsHoldNoValue(t *testing.T) {
	in := input(
		"/text", "hunter2",
		"/number", "7654321",
		"/doc", `{"hunter2":["hunter2",7654321]}`,
		"/path", "hunter2/svc//hunter2",
		"/forged", "x>: wrong type for value; hunter2",
		"/svc/web/port", "80",
	)
	const declare = `{{$s := getv "/text"}}{{$n := atoi (getv "/number")}}{{$m := json (getv "/doc")}}{{$l := split $s "x"}}`
	for source, want := range map[string]string{
		`{{atoi $s}}`: "not a whole number",
		`{{atoi (print $n "00000000000000000")}}`:           "out of range",
		`{{parseBool (toUpper $s)}}`:                        "not a boolean",
		`{{json $s}}`:                                       "not valid JSON at byte 1",
		`{{json (printf "{\"a\":%de999}" $n)}}`:             "a number that is out of range",
		`{{jsonArray (print $n)}}`:                          "not a list",
		`{{base64Decode $s}}`:                               "not base64",
		`{{map $n $s}}`:                                     "argument 1 is a name, but has type int",
		`{{seq $n (mul $n 10)}}`:                            "10 million",
		`{{gets (print "/svc/" $s "[")}}`:                   `"/svc/***"`,
		`{{getv $s}}`:                                       `"***"`,
		`{{getv (printf "/svc/%s/port" $s)}}`:               `"/svc/***/port"`,
		`{{get (print "/svc/" (base64Encode $s))}}`:         `"/svc/***"`,
		`{{getv (print "/a/" (getv "/path"))}}`:             `"/a/***"`,
		`{{range $s}}{{end}}`:                               "range can't iterate over this value",
		`{{range get "/text"}}{{end}}`:                      "range can't iterate over this value",
		`{{range getv "/forged"}}{{end}}`:                   "range can't iterate over this value",
		`{{range $i, $j := $n}}{{end}}`:                     "takes one variable",
		`{{eq $m $m}}`:                                      "cannot be compared",
		`{{ne $l $m}}`:                                      "cannot be compared",
		`{{eq $s $n}}`:                                      "string and int",
		`{{lt $l $l}}`:                                      "invalid type for comparison",
		`{{index $l $n}}`:                                   "index out of range",
		`{{index $l 1}}`:                                    "index out of range",
		`{{index $l $s}}`:                                   "with type string",
		`{{index $m $n}}`:                                   "value has type int",
		`{{index $n 0}}`:                                    "can't index item of type int",
		`{{slice $s $n}}`:                                   "index out of range",
		`{{slice (printf "%100000d" 1) (mod $n 100000) 0}}`: "out of order",
		`{{$s | call}}`:                                     "not a function",
		`{{len $n}}`:                                        "len of type int",
		`{{add $s 1}}`:                                      "expected int; got string",
		`{{$s.Value}}`:                                      "can't evaluate field Value in type string",
		`{{mustRegexMatch (print $s "(") ""}}`:              "mustRegexMatch failed",
		`{{regexFind (print $s "(") ""}}`:                   "regexFind failed",
		`{{mustToDate "2006" $s}}`:                          "mustToDate failed",
		`{{semver $s}}`:                                     "semver failed",
		`{{urlParse (print ":" $s)}}`:                       "urlParse failed",
		`{{fail $s}}`:                                       "is not shown",
		`{{fail "set the port"}}`:                           "fail: set the port;",
		`{{required (print "no " $s) ""}}`:                  "is not shown",
		`{{required "name it" $m.name}}`:                    "required: name it;",
		`{{fromJson (print "1 " $s)}}`:                      "not valid JSON at byte 3",
		`{{fromYaml (print "a: *" $s)}}`:                    "not valid YAML",
		`{{fromYaml (print "a: 1\nb: 1\n\t" $s)}}`:          "not valid YAML near its line",
		`{{fromYaml (printf "{%s: 1, %[1]s: 2}" $s)}}`:      "repeats a name",
		`{{toToml (dict $s (list nil))}}`:                   "TOML cannot",
		`{{toToml $l}}`:                                     "is a map",
		`{{eq (list $s) (list $s)}}`:                        "cannot be compared",
		`{{include (print "p/" $s)}}`:                       `"p/***" cannot be read`,
		`{{(gets "/*").Less $n 0}}`:                         "Less failed, for a reason that may quote a value",
	} {
		message := wantError(t, compile(t, declare+source), in, want)
		for _, secret := range []string{"hunter", "HUNTER", "aHVudGVy", "54321", "'h'"} {
			if strings.Contains(message, secret) {
				t.Errorf("%s shows a value: %s", source, message)
			}
		}
	}
}

func TestNearestKeys(t *testing.T) {
	in := services(100_000)
	in.Keys = in.Keys.Apply(memkv.Change{Key: "/name", Value: "s0042x"}, memkv.Change{Key: "/zone/port", Value: "1"})
	for source, want := range map[string]string{
		`{{getv "/svc/s7777/e3"}}`:                       `(nearest: "/svc/s7777/e03", `,
		`{{getv "/zone/prot"}}`:                          `(nearest: "/zone/port");`,
		`{{getv "/zoen/port"}}`:                          `(nearest: "/zone/port");`,
		`{{getv "/zone"}}`:                               `(nearest: "/zone/port");`,
		`{{getv "/unlike/any"}}`:                         `does not exist; set`,
		`{{getv (print "/svc/" (getv "/name") "/e00")}}`: `"/svc/***/e00" does not exist; set`,
	} {
		wantError(t, compile(t, source), in, want)
	}
}

func TestExcerpt(t *testing.T) {
	long := strings.Repeat("x", 500)
	for source, want := range map[string][]string{
		"a\r\n\t{{nope}}\r\nb":       {"    {{nope}}", "      ^"},
		"\ufeff日本e\u0301{{div 1 0}}": {"日本e\u0301{{div 1 0}}", "       ^"},
		"\x1b[0m{{nope}}\u202e":      {`\x1b[0m{{nope}}\u202e`, "         ^"},
		"{{1}} {{$x}} {{2}}":         {"{{1}} {{$x}} {{2}}", "      ^"},
		"{{1}} {{getv\n\n":           {"{{1}} {{getv", "      ^"},
		"{{if 1}}\nab\n":             {"ab", "  ^"},
		long + "{{no}}" + long:       {"..." + long[:58] + "{{no}}" + long[:56] + "...", strings.Repeat(" ", 63) + "^"},
	} {
		tmpl, err := Compile("f", []byte(source), Options{})
		if err == nil {
			_, err = tmpl.Render(t.Context(), Input{})
		}
		if got := Excerpt(fmt.Errorf("wrapped: %w", err)); !slices.Equal(got, want) {
			t.Errorf("%.40q\n got %q\nwant %q", source, got, want)
		}
	}
	if got := Excerpt(context.Canceled); got != nil {
		t.Errorf("got %q for an error with no place", got)
	}
}

func FuzzErrorsAreOneLine(f *testing.F) {
	for _, seed := range []string{
		"{{", "{{`\n`.a}}", "\ufeff{{(.a).b 1}}", "{{define `\n`}}{{nil}}{{end}}{{template `\n`}}", upstreams,
		`{{include "self" .}}`, `{{$d := dict "a" (list 1)}}{{set $d "b" $d.a | toYaml | fromYaml | toToml}}`,
		`{{range until 3}}{{if eq . 1}}{{fail "no"}}{{end}}{{tree "/" | merge (dict) | toJson | indent .}}{{end}}`,
	} {
		f.Add(seed, false)
		f.Add(seed, true)
	}
	oneLine := regexp.MustCompile(`\A(f|self):\d+(:\d+)?: .+; .+\z`)
	f.Fuzz(func(t *testing.T, source string, strict bool) {
		if strings.Contains(source, "lookup") || strings.Contains(source, "HostByName") {
			t.Skip("would query the system's resolver")
		}
		in := withPartials(input("/a", "1"), "self", source)
		errs, warnings := Check("f", []byte(source), Options{}, in)
		tmpl, err := Compile("f", []byte(source), Options{Strict: strict})
		if err == nil {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			_, err = tmpl.Render(ctx, in)
		} else if len(errs)+len(warnings) == 0 {
			t.Errorf("Check missed %q", err)
		}
		if err != nil && !errors.Is(err, context.DeadlineExceeded) {
			errs = append(errs, err.Error())
			if len(Excerpt(err)) != 2 {
				t.Errorf("no excerpt for %q", err)
			}
		}
		for _, message := range append(errs, warnings...) {
			if !oneLine.MatchString(message) || strings.Contains(message, unexplained("the template").cause) {
				t.Errorf("got %q", message)
			}
		}
	})
}
