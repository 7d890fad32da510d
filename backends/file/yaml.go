package file

import (
	"fmt"

	"go.yaml.in/yaml/v4"

	"github.com/confd/confd/internal/yamlfile"
)

// readYAML reads the first document of text.
func (d *document) readYAML(text []byte) error {
	if _, at := yamlfile.Weigh(text, maxValues-d.values); at >= 0 {
		return d.errorf(lineAt(text, at), tooManyMarks)
	}
	var root *yaml.Node
	for n, failure := range yamlfile.Documents(text) {
		if root != nil {
			if failure != nil || !isNull(n) {
				d.warning = fmt.Sprintf("Only the first YAML document of %s is read; remove the --- between documents, or give each a file", d.path)
			}
			break
		}
		if root = n; failure != nil {
			return d.yamlError(failure)
		}
	}
	switch {
	case root == nil || isNull(root):
		d.blank = true
		return nil
	case root.Kind == yaml.SequenceNode:
		return d.errorf(root.Line, topIsList)
	case root.Kind != yaml.MappingNode:
		return d.errorf(root.Line, topIsText)
	}
	if failure := yamlfile.Measure(root); failure != nil {
		return d.yamlError(failure)
	}
	d.entries = make([]entry, 0, min(countValues(root), maxValues))
	return d.flatten("/", root, root.Line, false)
}

func (d *document) yamlError(e *yamlfile.Error) error { return d.errorf(e.Line, "%s", e.Advice) }

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

// countValues returns about how many entries n gives, which spares the garbage of growing their list.
func countValues(n *yaml.Node) (count int) {
	if n = yamlfile.Target(n); n.Kind == yaml.ScalarNode {
		return 1
	}
	for i, child := range n.Content {
		if n.Kind == yaml.SequenceNode || i%2 == 1 {
			count += countValues(child)
		}
	}
	return count
}
