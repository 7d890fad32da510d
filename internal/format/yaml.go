package format

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/confd/confd/internal/lazy"
	"github.com/confd/confd/internal/yamlerror"
)

// yaml12 is a directive that the parser refuses, though it reads the syntax.
var yaml12 = lazy.Regexp(`(?m)^(%YAML[ \t]+1\.)2`)

func checkYAML(text []byte) error {
	text = yaml12().ReplaceAll(text, []byte("${1}1"))
	// Nodes leave aliases unexpanded, and take any tag.
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			line, advice := yamlerror.Explain(text, err)
			return fmt.Errorf("line %d: %s", line, advice)
		}
		if err := checkKeys(&document); err != nil {
			return err
		}
	}
}

// checkKeys finds a key that a map holds twice.
func checkKeys(n *yaml.Node) error {
	if n.Kind == yaml.MappingNode {
		lines := map[[2]string]int{}
		for pair := range slices.Chunk(n.Content, 2) {
			key := pair[0]
			if key.Kind == yaml.AliasNode {
				key = key.Alias
			}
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
