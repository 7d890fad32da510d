package template

import (
	"os"
	"regexp"
	"testing"
)

func TestReference(t *testing.T) {
	page, err := os.ReadFile("../docs/templates.md")
	check(t, err)
	t.Setenv("SHOP_REGION", "")
	key, server := newKey(t), serveZone(t)
	var keys []string
	for _, line := range regexp.MustCompile(`(?m)^(/\S+) = (\S+)`).FindAllStringSubmatch(string(page), -1) {
		keys = append(keys, line[1], line[2])
	}
	keys = append(keys, "/secret/db", key.seal("swordfish"))

	undocumented := key.compile("").functions()
	rows := regexp.MustCompile("(?m)^\\| `(\\w+)[^|]*\\|[^|]*\\| `([^|]*)` \\| (?:`([^|]*)`|[^|`]*) \\|")
	for _, row := range rows.FindAllStringSubmatch(string(page), -1) {
		function, example, result := row[1], row[2], row[3]
		delete(undocumented, function)
		tmpl := key.compile(example)
		tmpl.resolver = server
		if function != "datetime" {
			wantOutput(t, tmpl, input(keys...), result)
		} else if _, err := tmpl.Render(t.Context(), Input{}); err != nil {
			t.Error(err)
		}
	}
	for function := range undocumented {
		if function != "print" && function != "printf" && function != "println" {
			t.Errorf("%s has no example", function)
		}
	}
}
