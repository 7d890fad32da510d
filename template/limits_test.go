package template

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
)

func TestSeqLimit(t *testing.T) {
	wantOutput(t, compile(t, `{{len (seq 1 10000000)}}`), Input{}, "10000000")
	wantOutput(t, compile(t, fmt.Sprintf(`{{len (seq %d %[1]d)}}`, math.MaxInt)), Input{}, "1")
	for _, r := range [][2]int{{0, 10_000_000}, {0, math.MaxInt}, {math.MinInt, math.MaxInt}} {
		wantError(t, compile(t, fmt.Sprintf(`{{seq %d %d}}`, r[0], r[1])), Input{}, "limit of 10 million items")
	}
}

func TestOutputLimit(t *testing.T) {
	in := input("/mib", strings.Repeat("x", 1<<20))
	wantError(t, compile(t, "\n"+`{{range 257}}{{getv "/mib"}}{{end}}`), in, ":2:9: the rendered file is larger than the limit of 256 MiB")

	exact := compile(t, `{{getv "/mib"}}{{getv "/more" ""}}`)
	exact.maxBytes = 1 << 20
	wantOutput(t, exact, in, strings.Repeat("x", 1<<20))
	wantError(t, exact, input("/mib", strings.Repeat("x", 1<<20), "/more", "x"), "limit of 1 MiB")
}

func TestGrowingTextIsRefused(t *testing.T) {
	for _, grow := range []string{
		`print . .`, `println . .`, `printf "%s%s" . .`, `replace . "a" . -1`, `join (split . "") .`, `base64Encode .`,
		`cat . .`, `repeat 2 .`, `toJson (list . .)`, `js (print . "\\")`, `b64enc .`, `shellQuote (print . "'")`,
	} {
		tmpl := compile(t, `{{define "a"}}{{template "a" (`+grow+`)}}{{end}}{{template "a" "aa"}}`)
		tmpl.maxBytes = 1 << 20
		wantError(t, tmpl, Input{}, "the result is larger than the limit of 1 MiB")
	}
}

// runaways would each take gigabytes, hours or the whole stack.
var runaways = map[string]string{
	`{{range 10000001}}{{end}}`:                                                     "10 million items",
	`{{$n := int64 "99999999999"}}{{range $n}}{{end}}`:                              "10 million items",
	`{{until 99999999999}}`:                                                         "10 million items",
	`{{until -99999999999}}`:                                                        "10 million items",
	`{{untilStep 0 99999999999 2}}`:                                                 "10 million items",
	`{{untilStep 9223372036854775806 9223372036854775807 5}}`:                       "10 million items",
	`{{sprig_seq 99999999999}}`:                                                     "10 million items",
	`{{sprig_seq 0 -2 -99999999999}}`:                                               "10 million items",
	`{{splitList "" (repeat 20000000 "x")}}`:                                        "10 million items",
	`{{split (repeat 20000000 "x") ""}}`:                                            "10 million items",
	`{{$l := until 6000000}}{{concat $l $l}}`:                                       "10 million items",
	`{{repeat 9223372036854775807 "ab"}}`:                                           "64 MiB",
	`{{indent 99999999999 ""}}`:                                                     "64 MiB",
	`{{repeat 99999 "\n" | nindent 99999}}`:                                         "64 MiB",
	`{{$s := repeat 99999 "x"}}{{sprig_replace "x" $s $s}}`:                         "64 MiB",
	`{{$s := repeat 99999 "x"}}{{mustRegexReplaceAll "x" $s $s}}`:                   "64 MiB",
	`{{$s := repeat 99999 "x"}}{{wrapWith 1 $s $s}}`:                                "64 MiB",
	`{{until 99999 | sprig_join (repeat 99999 "x")}}`:                               "64 MiB",
	`{{printf "%999999d" (until 99999)}}`:                                           "64 MiB",
	`{{printf (repeat 99999 "%[1]s") (repeat 99999 "x")}}`:                          "64 MiB",
	`{{printf (repeat 9999 "%[1]*[2]d") 999999 1}}`:                                 "64 MiB",
	`{{printf "%999999d" (list (until 99999))}}`:                                    "64 MiB",
	`{{printf (repeat 9999 "%[1]v") (until 99999)}}`:                                "64 MiB",
	`{{regexReplaceAll "(.+)" (repeat 99999 "x") (repeat 99999 "${1}")}}`:           "64 MiB",
	`{{$s := "x"}}{{range 99}}{{$s = print $s $s}}{{end}}`:                          "64 MiB",
	`{{define "a"}}{{range 65}}{{repeat 1048576 "x"}}{{end}}{{end}}{{include "a"}}`: "64 MiB",
	`{{repeat 20000000 "<" | toJson}}`:                                              "320 MiB of memory",
	`{{repeat 20000000 "xY" | snakecase}}`:                                          "320 MiB of memory",
	`{{repeat 9000000 "x" | sprig_split ""}}`:                                       "320 MiB of memory",
	`{{repeat 2000000 "- 1\n" | fromYaml}}`:                                         "320 MiB of memory",
	`{{until 1000000 | toYaml}}`:                                                    "320 MiB of memory",
	`{{regexMatch (repeat 5000000 "x") ""}}`:                                        "320 MiB of memory",
	`{{randAlpha 99999999}}`:                                                        "1 MiB",
	`{{randBytes 99999999999}}`:                                                     "1 MiB",
	`{{$d := dict}}{{$_ := set $d "a" (list $d)}}`:                                  "holds itself",
	`{{$l := 1}}{{range 99}}{{$l = list $l $l}}{{end}}{{$l}}`:                       "64 MiB",
	`{{$l := 1}}{{range 99}}{{$l = map "a" $l "b" $l}}{{end}}{{toYaml $l}}`:         "64 MiB",
}

func TestRunaways(t *testing.T) {
	for source, want := range runaways {
		wantError(t, compile(t, source), Input{}, want)
	}
	for _, use := range []string{
		`$l`, `print $l`, `html $l`, `toJson $l`, `quote $l`, `deepCopy $l`, `dict $l 1`,
	} {
		wantError(t, compile(t, `{{$l := 1}}{{range 1001}}{{$l = list $l}}{{end}}{{`+use+`}}`), Input{}, "1,000 levels")
	}
}

func TestNestedBlocks(t *testing.T) {
	wantOutput(t, compile(t, strings.Repeat(`{{if 0}}{{else if 0}}{{end}}`, 10_001)), Input{}, "")
	for _, block := range []string{`{{with 1}}`, `{{- else if 1}}`} {
		_, err := Compile("f", []byte(`{{if 1}}`+strings.Repeat(block, 10_000)), Options{})
		if err == nil || !strings.Contains(err.Error(), "limit of 10,000 levels") {
			t.Errorf("%s: got %v", block, err)
		}
	}
}

func TestStepLimit(t *testing.T) {
	tmpl := compile(t, `{{$x := exists "/a"}}{{range 10}}{{end}}`)
	wantError(t, tmpl, Input{Read: func(string) { tmpl.run.steps = maxSteps - 9 }}, "100 million steps")
}

func TestOutputInChunks(t *testing.T) {
	var want strings.Builder
	for i := range 5 {
		fmt.Fprint(&want, strings.Repeat(fmt.Sprint(i), 700_001*i), ".")
	}
	tmpl := compile(t, `{{range 5}}{{repeat (mul 700001 .) (print .)}}.{{end}}`)
	if got, err := tmpl.Render(t.Context(), Input{}); err != nil || string(got) != want.String() {
		t.Errorf("got %d bytes that differ from the %d wanted, %v", len(got), want.Len(), err)
	}
}

func BenchmarkRefusal(b *testing.B) {
	for name, source := range map[string]string{
		"doubling": `{{define "a"}}{{template "a" (print . .)}}{{end}}{{template "a" "aa"}}`,
		"output":   `{{range 9999999}}` + strings.Repeat("x", 1000) + `{{end}}`,
		"steps":    `{{range 9999999}}{{range 9999999}}{{end}}{{end}}`,
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := compile(b, source).Render(b.Context(), Input{}); err == nil {
					b.Fatal("not refused")
				}
			}
		})
	}
}

func TestEndlessRecursion(t *testing.T) {
	for _, body := range []string{
		`{{template "a"}}`,
		`{{template "a"}}{{template "t.tmpl"}}`,
		`{{range 2}}{{template "t.tmpl"}}{{end}}`,
		strings.Repeat(`{{range 1}}{{with 0}}{{else}}`, 200) + `{{template "a"}}` + strings.Repeat(`{{end}}`, 400),
	} {
		wantError(t, compile(t, `{{define "a"}}`+body+`{{end}}{{template "a"}}`), Input{}, "limit of 10,000 levels")
	}
}

func TestRecursionThatEnds(t *testing.T) {
	const countdown = `{{define "a"}}{{if .}}{{template "a" (sub . 1)}}{{else}}x{{end}}{{end}}`
	wantOutput(t, compile(t, countdown+`{{range 3}}{{template "a" 4000}}{{end}}`), Input{}, "xxx")
}

func TestRenderStopsWithItsContext(t *testing.T) {
	cause := errors.New("the template was edited")
	for _, runaway := range []string{
		`{{range 10000000}}{{range 10000000}}{{end}}{{end}}`,
		`{{range 10000000}}{{range 10000000}}x{{end}}{{end}}`,
		`{{define "a"}}{{if .}}{{template "a" (sub . 1)}}{{template "a" (sub . 1)}}{{end}}{{end}}{{template "a" 99}}`,
		`{{define "a"}}{{if and . (include "a" (sub . 1)) (include "a" (sub . 1))}}{{end}}x{{end}}{{include "a" 99}}`,
		`{{range until 50000}}{{$_ := bcrypt "x"}}{{end}}`,
		strings.Repeat(`{{$_ := bcrypt "x"}}`, 50_000),
		`{{$_ := seq 1 10000000}}`,
		`{{$_ := repeat 60000000 "x"}}`,
	} {
		ctx, cancel := context.WithCancelCause(t.Context())
		in := input()
		reads := 0
		in.Read = func(string) { reads++; cancel(cause) }
		got, err := compile(t, `{{$x := exists "/a"}}`+runaway+`{{$x = exists "/a"}}`).Render(ctx, in)
		if got != nil || !errors.Is(err, cause) || reads != 1 {
			t.Errorf("%.80s: got %q, %v, after %d look-ups", runaway, got, err, reads)
		}
		cancel(nil)
	}
}

func TestSlowCallIsLeftBehind(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	finish := make(chan struct{})
	defer close(finish)
	defer func() {
		if got := recover(); got != any(context.Canceled) {
			t.Errorf("got %v", got)
		}
	}()
	(&Template{run: &run{ctx: ctx}}).stoppable(func() { cancel(); <-finish })
}
