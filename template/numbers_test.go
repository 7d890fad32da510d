package template

import (
	"fmt"
	"strings"
	"testing"
	text "text/template"
)

func TestDecodedNumbersPrintExactly(t *testing.T) {
	for _, n := range []string{
		"0", "999999", "3600000", "-3600000", "9007199254740992", "9007199254740993", "-1234567890123456789",
		"18446744073709551615", "123456789012345678901234", "1234567.5",
	} {
		in := withPartials(input("/doc", `{"n":`+n+`,"l":[`+n+`]}`, "/list", "["+n+"]"), "p", "{{.}}")
		for _, read := range []string{`json (getv "/doc")`, `fromJson (getv "/doc")`, `fromYaml (getv "/doc")`} {
			for use, want := range map[string]string{
				`$d.n`: "N", `index (jsonArray (getv "/list")) 0`: "N", `$d`: "map[l:[N] n:N]", `include "p" $d.n`: "N",
				`print $d.n $d.l`: "N [N]", `printf "%v|%-1v" $d.n $d.l`: "N|[N]", `html $d.n`: "N", `toString $d.n`: "N",
				`quote $d.n`: `"N"`, `cat "a" $d.n`: "a N", `sprig_join "," $d.l`: "N", `toStrings $d.l`: "[N]",
				`keys (dict $d.n 1)`: "[N]", `chunk 1 $d.l`: "[[N]]", `toJson $d`: `{"l":[N],"n":N}`,
			} {
				wantOutput(t, compile(t, "{{$d := "+read+"}}{{"+use+"}}"), in, strings.ReplaceAll(want, "N", n))
			}
			if !strings.Contains(n, ".") {
				wantOutput(t, compile(t, "{{$d := "+read+`}}{{printf "%.0f" $d.n}} {{toYaml $d.n}}`), in, n+" "+n)
			}
		}
	}
}

func TestDecodedNumbersStillCompute(t *testing.T) {
	const declare = `{{$d := json "{\"ms\":3600000,\"a\":1234567890123456789,\"b\":1234567890123456788,\"c\":123456789012345678901234,\"e\":1e21}"}}`
	for source, want := range map[string]string{
		`{{printf "%T %.1f %g %10v|%.2v" $d.ms $d.ms $d.ms $d.ms $d.ms}} {{$d.e}}`:            "float64 3600000.0 3.6e+06    3600000|3.6e+06 1e+21",
		`{{eq $d.ms 3600000.0}} {{eq $d.ms 3600000}} {{lt $d.ms 4e6}}`:                        "true true true",
		`{{eq $d.a $d.b}} {{gt $d.a $d.b}} {{gt $d.a 0.0}} {{lt $d.ms $d.a}}`:                 "false true true true",
		`{{gt $d.c $d.a}} {{gt $d.c $d.ms}} {{printf "%d %d" $d.a $d.c}}`:                     "true true 1234567890123456789 123456789012345678901234",
		`{{divf $d.ms 1000}} {{mulf $d.ms 2}} {{add (int $d.ms) 1}} {{add $d.a 1}}`:           "3600 7200000 3600001 1234567890123456790",
		`{{range jsonArray "[9007199254740992,-9007199254740992,1e17]"}}{{typeOf .}} {{end}}`: "float64 float64 float64 ",
		`{{$_ := print $d}}{{$_ := toString $d}}{{typeOf $d.ms}}`:                             "float64",
	} {
		wantOutput(t, compile(t, declare+source), Input{}, want)
	}
	wantOutput(t, compile(t, `{{1e6}} {{print 1e6}}`), Input{}, "1e+06 1e+06")
}

func TestComparisonsAgreeWithGo(t *testing.T) {
	type pair struct{ A, B any }
	values := []any{
		nil, true, false, "", "a", "b", -1, 0, 1, int64(1), uint8(1), uint64(1 << 63), 0.5, 1.0, 1i,
		pair{1, 2}, pair{1, 3}, &pair{}, (*pair)(nil), []int{}, []int(nil), []string(nil), map[string]any{}, map[string]any(nil),
	}
	for _, operator := range []string{"eq", "ne", "lt", "le", "gt", "ge"} {
		source := "{{" + operator + " .A .B}}"
		ours, theirs := compile(t, source), text.Must(text.New("").Parse(source))
		for _, a := range values {
			for _, b := range values {
				var want strings.Builder
				if theirs.Execute(&want, pair{a, b}) != nil {
					continue
				}
				if got, err := ours.Render(t.Context(), Input{Data: pair{a, b}}); string(got) != want.String() {
					t.Errorf("%s %#v %#v: got %q, %v, want %s", operator, a, b, got, err, &want)
				}
			}
		}
	}
}

func TestFromYAML(t *testing.T) {
	for document, want := range map[string]string{
		"b: &b {p: 2, q: 3}\nc: {p: 1, <<: *b}":                    `{"b":{"p":2,"q":3},"c":{"p":1,"q":3}}`,
		"a: \"x\\/y\"\n\t\nb: [y, on, true, ~, 0x10, .5, '1', -0]": `{"a":"x/y","b":["y","on",true,null,16,0.5,"1",0]}`,
		"[!!str 1, ! 2, !!binary aGk=, !x 3, <<, 2020-01-02]":      `["1","2","hi","3","\u003c\u003c","2020-01-02"]`,
	} {
		wantOutput(t, compile(t, `{{fromYaml . | toJson}}`), Input{Data: document}, want)
	}
	wantError(t, compile(t, `{{fromYaml "&a [*a]"}}`), Input{}, "refers to the value that holds it")
}

func BenchmarkFromYAML(b *testing.B) {
	for _, names := range []int{10_000, 100_000} {
		var document strings.Builder
		for i := range names {
			fmt.Fprintf(&document, "k%d: v\n", i)
		}
		b.Run(fmt.Sprint(names), func(b *testing.B) { benchmarkRender(b, `{{len (fromYaml .)}}`, Input{Data: document.String()}) })
	}
}
