package yamlfile

import (
	"math"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"
)

func TestOnlyLongBracketsWeighMore(t *testing.T) {
	const items = 1000
	rest := strings.Repeat(", 1", items)
	for text, light := range map[string]bool{
		strings.Repeat("- {a: 1}\n", items):        true,
		strings.Repeat(`- ["]", ']']`+"\n", items): true,
		strings.Repeat(`- ["]", '[']`+"\n", items): false, // a bracket in quotes counts too
		`a: ["[::1]"` + rest + "]":                 true,
		"- [1" + rest + "]":                        false,
		`- ["]"` + rest + "]":                      false,
		`- ["\"]"` + rest + "]":                    false,
		"- [it's, ']'" + rest + "]":                false,
		"- [1 # ]\n" + rest + "]":                  false,
	} {
		if _, at := Weigh([]byte(text), 10*items); at < 0 != light {
			t.Errorf("%.20q: light is %t, want %t", text, at < 0, light)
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
		for root, failure := range Documents([]byte(text)) {
			if weight, _ := Weigh([]byte(text), math.MaxInt); failure == nil && weight <= countNodes(root)-3 && countNodes(root) > 3 {
				t.Errorf("%q weighs less than its %d nodes", text, countNodes(root))
			}
		}
	})
}
