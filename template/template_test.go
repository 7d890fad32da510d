package template

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sort"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/confd/confd/memkv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// input holds these keys and values, given in turn, and asks for all of them.
func input(keysAndValues ...string) Input {
	var list []memkv.Pair
	for p := range slices.Chunk(keysAndValues, 2) {
		list = append(list, memkv.Pair{Key: p[0], Value: p[1]})
	}
	return Input{Keys: memkv.New(list), Roots: []string{"/"}}
}

func compile(t testing.TB, source string) *Template {
	t.Helper()
	tmpl, err := Compile("dir/t.tmpl", []byte(source), Options{})
	if err != nil {
		t.Fatal(err)
	}
	return tmpl
}

func wantOutput(t *testing.T, tmpl *Template, in Input, want string) {
	t.Helper()
	if got, err := tmpl.Render(t.Context(), in); err != nil || string(got) != want {
		t.Errorf("%s\n got %q, %v\nwant %q", tmpl.source, got, err, want)
	}
}

// wantError returns the message of a render that must fail, in one line, saying want.
func wantError(t *testing.T, tmpl *Template, in Input, want string) string {
	t.Helper()
	got, err := tmpl.Render(t.Context(), in)
	if err == nil || got != nil {
		t.Errorf("%s\n got %.80q, %v, want only an error", tmpl.source, got, err)
		return ""
	}
	message := err.Error()
	if !strings.Contains(message, want) || !strings.HasPrefix(message, tmpl.file+":") ||
		!strings.Contains(message, "; ") || strings.ContainsAny(message, "\r\n") {
		t.Errorf("%s\n got %q\nwant one line `file:line: cause; fix` with %q", tmpl.source, message, want)
	}
	return message
}

// The results are those that the original confd gave.
func TestCorners(t *testing.T) {
	in := input("/aaa", "1", "/b", "2", "/cc", "3")
	for source, want := range map[string]string{
		"\ufeffa\r\n{{getv \"/b\"}}\r\n\xff":                               "\ufeffa\r\n2\r\n\xff",
		`{{getv "/no" "a" "b"}}`:                                           "a",
		`{{(gets "/*").Len}} {{(gets "/*").Less 0 1}}`:                     "3 true",
		`{{$g := gets "/*"}}{{$s := reverse (sortKVByLength $g)}}{{$g}}`:   "[{/aaa 1} {/cc 3} {/b 2}]",
		`{{$l := split "ccc,a" ","}}{{$s := sortByLength $l}}{{$l}}`:       "[a ccc]",
		`{{reverse 1}} {{reverse (jsonArray "[1,2]")}}`:                    "1 [1 2]",
		`{{printf "%#v %#v %#v" (seq 3 1) (ls "/no") (getvs "/no")}}`:      "[]int(nil) []string{} []string{}",
		`{{json "null"}} {{jsonArray "null"}} {{map}} {{map "a" nil}}`:     "map[] [] map[] map[a:<nil>]",
		`{{base64Decode "YQ==\n"}} {{atoi "+1"}} {{add 1.0 2}}`:            "a 1 3",
		`{{printf "%T" datetime}} {{fileExists ""}} {{fileExists "."}}`:    "time.Time false true",
		`{{define "t.tmpl"}}by its own name{{end}}`:                        "by its own name",
		`{{block "b" 1}}{{.}}{{end}}{{template "b" 2}}`:                    "12",
		`{{range 5}}{{if eq . 1}}{{continue}}{{end}}{{.}}{{break}}{{end}}`: "0",
		`{{range ls "/no"}}x{{else}}none{{end}}`:                           "none",
		`{{print 1 2 "a"}}{{println}}{{"x" | printf "%s!"}}`:               "1 2a\nx!",
		`{{if false}}{{if (len "a") ne 0}}{{end}}{{end}}unreached`:         "unreached",
	} {
		wantOutput(t, compile(t, source), in, want)
	}
}

type byLength struct{ sort.StringSlice }

func (b byLength) Less(i, j int) bool { return len(b.StringSlice[i]) < len(b.StringSlice[j]) }

func TestTiesFallAsWithSortSort(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for size := range 200 {
		want, keyed := make([]string, size), make(pairs, size)
		for i := range want {
			want[i] = fmt.Sprint(random.IntN(2000))
			keyed[i] = memkv.Pair{Key: want[i], Value: want[i]}
		}
		got := sortByLength(slices.Clone(want))
		sort.Sort(byLength{want})
		if !slices.Equal(got, want) || !slices.Equal(pairs(sortKVByLength(keyed)).values(), want) {
			t.Fatalf("%d items are not in the order of sort.Sort", size)
		}
	}
}

func TestReadsFiles(t *testing.T) {
	for source, want := range map[string]bool{
		`fileExists {{"fileExists"}} {{/* fileExists */}}`: false,
		`{{include "a"}}`:       true,
		`{{"/x" | fileExists}}`: true,
		`{{define "a"}}{{if 0}}{{else if fileExists "x"}}{{end}}{{end}}`: true,
		`{{template "a" (map "a" (fileExists "x")).a}}`:                  true,
	} {
		if got := compile(t, source).ReadsFiles(); got != want {
			t.Errorf("%s: got %v", source, got)
		}
	}
}

func TestStrict(t *testing.T) {
	in := input("/text", "<no value>", "/doc", `{"null":null}`)
	strict := func(source string) *Template {
		tmpl, err := Compile("f", []byte(`{{$m := json (getv "/doc")}}`+"\n"+source), Options{Strict: true})
		check(t, err)
		return tmpl
	}
	for source, want := range map[string]string{
		`{{$m.port}}`:           `:2:5: map has no entry for key "port"`,
		`{{.port}}`:             `:2:3: there is no data`,
		`{{if $m.port}}{{end}}`: `:2:8: map has no entry for key "port"`,
		`{{$m.null}}`:           `:2:3: $m.null has no value`,
	} {
		if _, err := strict(source).Render(t.Context(), withPartials(in, "p", "{{.}}")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\n got %v\nwant %s", source, err, want)
		}
	}
	in.Data = struct{ Name string }{"web"}
	wantOutput(t, strict(`{{getv "/text"}} {{$x := $m.null}}{{index $m "a" | default 1}} {{.Name}}`), in, "\n<no value> 1 web")
}

func TestRead(t *testing.T) {
	for source, want := range map[string]string{
		`{{getv "/a/b"}}{{exists "/no/"}}{{getv "x" ""}}{{get "/a/b"}}`: "/a/b /no /x /a/b",
		`{{ls "/a//"}}{{lsdir "/"}}{{tree "/a/"}}{{ls ""}}`:             "/a / /a /",
		`{{gets "/a/b*/c"}}{{getvs "/*"}}{{gets "/a/b"}}{{gets "?"}}`:   "/a / /a/b /",
		`{{gets "/a/[b]/c"}}{{gets "/a/x\\/c"}}{{include "p"}}`:         "/a /a /in/partial",
	} {
		var got []string
		in := withPartials(input("/a/b", "1"), "p", `{{exists "/in/partial"}}`)
		in.Read = func(path string) { got = append(got, path) }
		_, err := compile(t, source).Render(t.Context(), in)
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, %v, want %s", source, got, err, want)
		}
	}
}

func TestRendersAreIndependent(t *testing.T) {
	tmpl := compile(t, `a={{getv "/a"}}`)
	first, err := tmpl.Render(t.Context(), input("/a", "1"))
	wantError(t, tmpl, input(), "does not exist")
	wantOutput(t, tmpl, input("/a", "2"), "a=2")
	if err != nil || string(first) != "a=1" {
		t.Errorf("the first render is now %q, %v", first, err)
	}
}

const upstreams = `{{range lsdir "/svc"}}upstream {{.}} {
{{range gets (printf "/svc/%s/*" .)}}  server {{.Value}};
{{end}}}
{{end}}`

func services(keys int) Input {
	var list []string
	for i := range keys {
		list = append(list, fmt.Sprintf("/svc/s%04d/e%02d", i/10, i%10), fmt.Sprintf("10.0.%d.%d:80", i/250, i%250))
	}
	return input(list...)
}

func benchmarkRender(b *testing.B, source string, in Input) {
	tmpl := compile(b, source)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := tmpl.Render(b.Context(), in); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkUpstreams(b *testing.B) {
	for _, keys := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(keys), func(b *testing.B) { benchmarkRender(b, upstreams, services(keys)) })
	}
}

func BenchmarkMisses(b *testing.B) {
	const source = `{{range lsdir "/svc"}}{{getv (printf "/svc/%s/max_conn" .) "8"}}{{end}}`
	in := services(10_000)
	in.Roots = []string{"/app", "/svc"}
	b.Run("silent", func(b *testing.B) { benchmarkRender(b, source, in) })
	in.Hint = func(string) {}
	b.Run("hinting", func(b *testing.B) { benchmarkRender(b, source, in) })
}

func BenchmarkCompile2000(b *testing.B) {
	for name, source := range map[string]string{"own": `a={{getv "/a"}}`, "sprig": `a={{getv "/a" | default "x" | quote}}`} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				for range 2000 {
					compile(b, source)
				}
			}
		})
	}
}

func BenchmarkNearestKeys(b *testing.B) {
	keys := services(100_000).Keys
	for b.Loop() {
		nearestKeys(keys, "/svc/s7777/e3")
	}
}

func BenchmarkCompile(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		compile(b, upstreams)
	}
}

func BenchmarkJSON(b *testing.B) {
	var list []string
	for i := range 10_000 {
		list = append(list, fmt.Sprint("/svc/s", i), fmt.Sprintf(`{"host":"10.0.0.%d","port":8080}`, i%250))
	}
	const source = `{{range gets "/svc/*"}}{{$d := json .Value}}{{if ne $d.port 0.0}}{{$d.host}}:{{$d.port}}{{end}}{{end}}`
	benchmarkRender(b, source, input(list...))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
