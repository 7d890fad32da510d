package file

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"

	"github.com/confd/confd/internal/yamlerror"
)

// readYAML reads the first document of text.
func (d *document) readYAML(text []byte) error {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var first, second yaml.Node
	switch err := decoder.Decode(&first); {
	case errors.Is(err, io.EOF):
		d.blank = true
		return nil
	case err != nil:
		line, advice := yamlerror.Explain(text, err)
		return d.errorf(line, "%s", advice)
	}
	if err := decoder.Decode(&second); !errors.Is(err, io.EOF) && (err != nil || !isNull(second.Content[0])) {
		d.warning = fmt.Sprintf("Only the first YAML document of %s is read; remove the --- between documents, or give each a file", d.path)
	}
	root := first.Content[0]
	if bytes.Contains(text, []byte("! ")) {
		markBareTags(root, bytes.Split(text, []byte("\n")))
	}
	if _, err := (&aliases{document: d, sizes: map[*yaml.Node]int{}}).measure(root); err != nil {
		return err
	}
	return d.readRoot(root)
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

// markBareTags restores the tag of "! 1.10", which makes it text and which nodes lack.
func markBareTags(n *yaml.Node, lines [][]byte) {
	if n.Kind == yaml.ScalarNode && n.Style == 0 && n.Line <= len(lines) {
		if line := lines[n.Line-1]; n.Column <= len(line) && bytes.HasPrefix(line[n.Column-1:], []byte("! ")) {
			n.Tag, n.Style = "!!str", yaml.TaggedStyle
		}
	}
	for _, child := range n.Content {
		markBareTags(child, lines)
	}
}

func (d *document) readRoot(root *yaml.Node) error {
	switch {
	case isNull(root):
		d.blank = true
		return nil
	case root.Kind == yaml.SequenceNode:
		return d.errorf(root.Line, `the top level is a list; put it under a name, as in "items:"`)
	case root.Kind != yaml.MappingNode:
		return d.errorf(root.Line, `the top level is plain text; write "name: value", with a space after the colon, or leave the file out with -filter`)
	}
	return d.flatten("/", root, root.Line)
}

// maxAliased limits what aliases add to a file, counted in values. Long text
// counts as one value for each bytesPerValue.
const (
	maxAliased    = 2_000_000
	bytesPerValue = 128
)

// aliases refuses cycles and bombs by arithmetic, before anything is expanded.
type aliases struct {
	*document
	sizes map[*yaml.Node]int // of the anchors that have ended
	added int
}

// measure returns the number of values that n expands to.
func (a *aliases) measure(n *yaml.Node) (int, error) {
	if n.Kind == yaml.AliasNode {
		size, ended := a.sizes[n.Alias]
		if !ended {
			return 0, a.errorf(n.Line, "an alias refers to the value that holds it; point it elsewhere")
		}
		if a.added += size; a.added > maxAliased {
			return 0, a.errorf(n.Line, "aliases expand past the limit of 2 million values; nest fewer of them")
		}
		return size, nil
	}
	total := 1 + len(n.Value)/bytesPerValue
	for _, child := range n.Content {
		size, err := a.measure(child)
		if err != nil {
			return 0, err
		}
		total += size
	}
	if n.Anchor != "" {
		a.sizes[n] = total
	}
	return total, nil
}
