package template

import (
	"slices"
	"strings"
	"testing"
)

// hintsOf renders twice, so that a repeated hint shows.
func hintsOf(t *testing.T, tmpl *Template, in Input) []string {
	t.Helper()
	var hints []string
	in.Hint = func(message string) { hints = append(hints, message) }
	for range 2 {
		if _, err := tmpl.Render(t.Context(), in); err != nil {
			t.Fatal(err)
		}
	}
	return hints
}

func TestHints(t *testing.T) {
	in := input("/app/max/conn", "5", "/app/which", "max_conn", "/app/password", "hunter2")
	in.Roots = []string{"app/", "/svc/web/*"}
	for source, want := range map[string]string{
		"\n" + `{{getv "/app/max_conn" ""}}`:             `dir/t.tmpl:2:3: getv: "/app/max_conn" does not exist, but "/app/max/conn" does; look`,
		`{{exists "/app/max_conn"}}`:                     `but "/app/max/conn" does`,
		`{{getvs "/app/max_*"}}`:                         `but "/app/max/*" does`,
		`{{ls "/app_max"}}`:                              `but "/app/max" does`,
		`{{exists (print "/app/" (getv "/app/which"))}}`: `:1:3: exists: "/app/***" does not exist, but the name with "/" for each "_" does`,
		`{{getv "/db/host" ""}}`:                         `"/db/host" finds nothing, because it is outside the resource's keys ["app/" "/svc/web/*"]; add it`,
		`{{exists (print "/" (getv "/app/password"))}}`:  `"/***" finds nothing`,
		`{{exists "app/which"}}`:                         `start it with "/"`,
		`{{exists "/apple"}}`:                            "outside",
		`{{exists "/svc"}}`:                              "outside",
		`{{gets "/svc/d*"}}`:                             "outside",
		`{{getvs "/d*/*"}}`:                              "outside",
		`{{ls "/svc/db"}}`:                               "outside",
		`{{lsdir "/db/"}}`:                               "outside",
		`{{range 50}}{{exists (print "/db/" .)}}{{end}}`: `"/db/***"`,
		`{{reverse (gets "/app/*")}}`:                    ":1:3: reverse: the result of gets is not reversed",

		`{{getv "/app/max/conn"}}{{exists "/app/no_such"}}{{exists "/svc/web"}}{{gets "/*/web/*"}}`: "",
		`{{ls "/"}}{{lsdir "/svc/"}}{{ls "/svc/web/x"}}{{gets "/svc[/]web/*"}}`:                     "",
		`{{reverse (sortKVByLength (gets "/app/*"))}}{{reverse (ls "/app")}}`:                       "",
	} {
		got := hintsOf(t, compile(t, source), in)
		if want == "" && len(got) > 0 || want != "" && (len(got) != 1 || !strings.Contains(got[0], want)) {
			t.Errorf("%s\n got %q\nwant %q", source, got, want)
		}
	}
}

func TestFailedRenderCarriesItsHint(t *testing.T) {
	in := input("/app/max/conn", "5")
	in.Roots = []string{"/app"}
	in.Hint = func(message string) { t.Errorf("also hinted: %s", message) }
	wantError(t, compile(t, `{{getv "/app/max_conn"}}`), in, `but "/app/max/conn" does`)
	wantError(t, compile(t, `{{get "/db"}}`), in, `outside the resource's keys ["/app"]`)
	wantError(t, compile(t, `{{get "/db"}}`), Input{}, `outside the resource's keys []`)
}

func TestHintsOfOneKindAreBounded(t *testing.T) {
	in := services(1000)
	in.Roots = []string{"/svc"}
	got := hintsOf(t, compile(t, `{{range lsdir "/svc"}}{{exists (print "/db/" .)}}{{end}}{{reverse (gets "/svc/*")}}`), in)
	if len(got) != maxHints+1 || !strings.Contains(got[maxHints], "reverse") || len(slices.Compact(got)) != len(got) {
		t.Errorf("got %d hints: %q", len(got), got)
	}
}

func TestHintWaitsForAListener(t *testing.T) {
	tmpl := compile(t, `{{exists "/a"}}`)
	wantOutput(t, tmpl, Input{}, "false")
	if got := hintsOf(t, tmpl, Input{}); len(got) != 1 {
		t.Errorf("got %q", got)
	}
}
