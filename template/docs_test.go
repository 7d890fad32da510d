//go:build !minimal || pgp

package template

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func readPage(t *testing.T, name string) string {
	page, err := os.ReadFile("../docs/" + name)
	check(t, err)
	return string(page)
}

func TestReference(t *testing.T) {
	page := readPage(t, "functions.md")
	t.Setenv("SHOP_REGION", "")
	key, server := newKey(t), serveZone(t)
	var keys []string
	for _, line := range regexp.MustCompile(`(?m)^(/\S+) = (\S+)`).FindAllStringSubmatch(page, -1) {
		keys = append(keys, line[1], line[2])
	}
	keys = append(keys, "/secret/db", key.seal("swordfish"))

	undocumented := key.compile("").functions()
	for row := range strings.Lines(page) {
		if !strings.HasPrefix(row, "| `") {
			continue
		}
		cells := strings.Split(strings.TrimSuffix(row, " |\n"), " | ")
		example := strings.ReplaceAll(strings.Trim(cells[2], "`"), `\|`, "|")
		delete(undocumented, regexp.MustCompile(`\w+`).FindString(cells[0]))
		tmpl := key.compile(example)
		tmpl.resolver = server
		if result := cells[3]; strings.HasPrefix(result, "`") {
			wantOutput(t, tmpl, input(keys...), strings.ReplaceAll(strings.Trim(result, "`"), "⏎", "\n"))
		} else if _, err := tmpl.Render(t.Context(), Input{}); err != nil { // it depends on the machine or the day
			t.Error(err)
		}
	}
	for function := range undocumented {
		if !slices.Contains([]string{"print", "printf", "println", "html", "js", "urlquery"}, function) && !slices.Contains(operators, function) {
			t.Errorf("%s has no example", function)
		}
	}
}

func TestListsOfSprigNames(t *testing.T) {
	var clashes, volatile []string
	for _, name := range compile(t, "").functionNames() {
		if bare, ok := strings.CutPrefix(name, sprigPrefix); ok {
			clashes = append(clashes, bare)
		} else if isVolatile(name) {
			volatile = append(volatile, name)
		}
	}
	for start, want := range map[string][]string{"The clashes are": clashes, "warns of": volatile} {
		_, sentence, _ := strings.Cut(readPage(t, "functions.md"), start)
		sentence, _, _ = strings.Cut(sentence, ".")
		got := regexp.MustCompile(`\w+`).FindAllString(strings.Replace(sentence, " and ", " ", 1), -1)
		if slices.Sort(want); !slices.Equal(got, want) {
			t.Errorf("%s\n got %v\nwant %v", start, got, want)
		}
	}
}

func TestPartialExample(t *testing.T) {
	block := func(kind string) string {
		return regexp.MustCompile("(?s)```" + kind + "\n(.*?)```").FindStringSubmatch(readPage(t, "templates.md"))[1]
	}
	wantOutput(t, compile(t, block("template")), withPartials(Input{}, "partials/tls.tmpl", block("partial")), block("output"))
}
