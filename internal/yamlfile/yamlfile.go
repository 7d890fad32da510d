// Package yamlfile parses YAML into nodes, which keep each value's text. Its errors never quote the input.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"

	"go.yaml.in/yaml/v4"
)

// Error is a mistake in YAML.
type Error struct {
	Line int
	// Advice is "cause; fix".
	Advice string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Advice) }

// Documents yields the top node of each document in text, which is UTF-8. It ends after an error.
func Documents(text []byte) iter.Seq2[*yaml.Node, *Error] {
	return func(yield func(*yaml.Node, *Error) bool) {
		source := respeller{text: text}
		decoder := yaml.NewDecoder(bytes.NewReader(text))
		for next, yielded := 0, 0; ; next++ {
			var document yaml.Node
			switch err := decoder.Decode(&document); {
			case errors.Is(err, io.EOF):
				return
			case err != nil && source.respell(err):
				decoder, next = yaml.NewDecoder(bytes.NewReader(source.text)), -1
			case err != nil:
				yield(nil, explain(source.text, err))
				return
			case next == yielded:
				if yielded++; !yield(document.Content[0], nil) {
					return
				}
			}
		}
	}
}

// Target returns the node that n stands for, which is n unless it is an alias.
func Target(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}
