package yamlfile

import "go.yaml.in/yaml/v4"

// maxAliased limits what aliases add to a document, counted in values. Long text
// counts as one value for each bytesPerValue.
const (
	maxAliased    = 2_000_000
	bytesPerValue = 128
)

// Measure refuses aliases that form a cycle or expand past the limit, without expanding them.
func Measure(root *yaml.Node) *Error {
	_, err := (&aliases{sizes: map[*yaml.Node]int{}}).measure(root)
	return err
}

type aliases struct {
	sizes map[*yaml.Node]int // of the anchors that have ended
	added int
}

// measure returns the number of values that n expands to.
func (a *aliases) measure(n *yaml.Node) (int, *Error) {
	if n.Kind == yaml.AliasNode {
		size, ended := a.sizes[n.Alias]
		if !ended {
			return 0, &Error{n.Line, "an alias refers to the value that holds it; point it elsewhere"}
		}
		if a.added += size; a.added > maxAliased {
			return 0, &Error{n.Line, "aliases expand past the limit of 2 million values; nest fewer of them"}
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
