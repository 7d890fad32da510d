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
	} {
		tmpl := compile(t, `{{define "a"}}{{template "a" (`+grow+`)}}{{end}}{{template "a" "aa"}}`)
		tmpl.maxBytes = 1 << 20
		wantError(t, tmpl, Input{}, "the result is larger than the limit of 1 MiB")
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
	for _, silentForEver := range []string{
		`{{range 2000000000}}{{range 2000000000}}{{end}}{{end}}`,
		`{{define "a"}}{{if .}}{{template "a" (sub . 1)}}{{template "a" (sub . 1)}}{{end}}{{end}}{{template "a" 99}}`,
	} {
		ctx, cancel := context.WithCancel(t.Context())
		in := Input{Hint: func(string) { cancel() }}
		got, err := compile(t, `{{$x := exists "/a"}}`+silentForEver).Render(ctx, in)
		if got != nil || !errors.Is(err, context.Canceled) {
			t.Errorf("%s: got %q, %v", silentForEver, got, err)
		}
		cancel()
	}
}
