package format

import (
	"fmt"
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/confd/confd/internal/yamlfile"
)

func checkYAML(text []byte) error {
	// Nodes leave aliases unexpanded, and take any tag.
	for root, failure := range yamlfile.Documents(text) {
		if failure != nil {
			return failure
		}
		if err := checkKeys(root); err != nil {
			return err
		}
	}
	return nil
}

// checkKeys finds a key that a map holds twice.
func checkKeys(n *yaml.Node) error {
	if n.Kind == yaml.MappingNode {
		lines := map[[2]string]int{}
		for pair := range slices.Chunk(n.Content, 2) {
			key := yamlfile.Target(pair[0])
			if key.Kind != yaml.ScalarNode {
				continue
			}
			id := [2]string{key.ShortTag(), key.Value}
			if line, seen := lines[id]; seen {
				return fault(pair[0].Line, pair[0].Column, fmt.Sprintf("the key is already set on line %d", line))
			}
			lines[id] = pair[0].Line
		}
	}
	for _, child := range n.Content {
		if err := checkKeys(child); err != nil {
			return err
		}
	}
	return nil
}
