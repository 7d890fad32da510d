package file

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/confd/confd/internal/yamlfile"
)

func TestMemoryIsInProportion(t *testing.T) {
	const items = 50_000
	for _, c := range []struct {
		name, head, item, tail string
		bytesPerItem           uint64
	}{
		{"v.json", `{"a": [`, "%d,", "0]}", 250},
		{"v.json", `{`, `"k%d": 1,`, `"z": 1}`, 400},
		{"v.yaml", "a: [", "%d,", "0]", 450},
		{"v.yaml", "a:\n", "- %d\n", "", 450},
		{"v.yaml", "", "k%d: 1\n", "", 900},
	} {
		var text strings.Builder
		for i := range items {
			fmt.Fprintf(&text, c.item, i)
		}
		data := []byte(c.head + text.String() + c.tail)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		d, err := parse(c.name, data, false)
		runtime.ReadMemStats(&after)
		must(t, err)
		if got := (after.TotalAlloc - before.TotalAlloc) / items; got > c.bytesPerItem || len(d.entries) < items {
			t.Errorf("%s of %q: %d keys, at %d bytes each, want at most %d", c.name, c.item, len(d.entries), got, c.bytesPerItem)
		}
	}
}

func TestOnlyLongBracketsWeighMore(t *testing.T) {
	const items = 1000
	rest := strings.Repeat(", 1", items)
	for text, light := range map[string]bool{
		strings.Repeat("- {a: 1}\n", items):        true,
		strings.Repeat(`- ["]", '[']`+"\n", items): true,
		`a: ["[::1]"` + rest + "]":                 true,
		"- [1" + rest + "]":                        false,
		`- ["]"` + rest + "]":                      false,
		`- ["\"]"` + rest + "]":                    false,
		"- [it's, ']'" + rest + "]":                false,
		"- [1 # ]\n" + rest + "]":                  false,
	} {
		if got := overweightYAML([]byte(text), 10*items) < 0; got != light {
			t.Errorf("%.20q: light is %t, want %t", text, got, light)
		}
	}
}

func countNodes(n *yaml.Node) int {
	count := 1
	for _, child := range n.Content {
		count += countNodes(child)
	}
	return count
}

func FuzzWeightCoversEveryNode(f *testing.F) {
	for _, seed := range []string{"a: [1,2,3]", "{a,b,c,d}", `a: ["b":1,"c":2,d:,e: f]`, "- - - ?\n-\n-", "a:\nb:\nc:", "a: [[],[]]", "?\r?\r?\r"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for root, failure := range yamlfile.Documents([]byte(text)) {
			if failure == nil && overweightYAML([]byte(text), countNodes(root)-3) < 0 && countNodes(root) > 3 {
				t.Errorf("%q weighs less than its %d nodes", text, countNodes(root))
			}
		}
	})
}
