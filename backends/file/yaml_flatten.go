package file

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// flatten adds an entry for each scalar in n, which is the value of key.
func (d *document) flatten(key string, n *yaml.Node, line int) error {
	if !d.spend(key) {
		return d.errorf(line, tooManyKeyBytes)
	}
	switch n = target(n); n.Kind {
	case yaml.SequenceNode:
		for i, item := range n.Content {
			if err := d.flatten(join(key, strconv.Itoa(i)), item, item.Line); err != nil {
				return err
			}
		}
	case yaml.MappingNode:
		return d.flattenMap(key, n)
	default:
		s, err := d.resolve(n)
		if err != nil {
			return d.errorf(line, "the value of %s %w", key, err)
		}
		if !s.absent || s.hint != "" {
			d.entries = append(d.entries, entry{key: key, scalar: s, line: line})
		}
	}
	return nil
}

// member is a name in a map, and its value.
type member struct {
	name  string
	value *yaml.Node
	line  int
}

func (d *document) flattenMap(key string, n *yaml.Node) error {
	members, err := d.appendMembers(nil, n)
	if err != nil {
		return err
	}
	// A name given twice takes its last value whole.
	last := make(map[string]int, len(members))
	for i, m := range members {
		last[m.name] = i
	}
	for i, m := range members {
		if last[m.name] != i {
			continue
		}
		if d.warning == "" {
			d.warning = d.invisibleIn(m)
		}
		if err := d.flatten(join(key, m.name), m.value, m.line); err != nil {
			return err
		}
	}
	return nil
}

// invisibleIn warns of what pasting, or joining files, leaves unseen in a name.
func (d *document) invisibleIn(m member) string {
	switch {
	case strings.HasPrefix(m.name, "\u00a0"):
		return fmt.Sprintf("Line %d of %s is indented with no-break spaces, which become part of the key; use plain spaces", m.line, d.path)
	case strings.Trim(m.name, "\u00a0\u200b\u2060\ufeff") != m.name:
		return fmt.Sprintf("The name on line %d of %s starts or ends with an invisible character, which becomes part of the key; retype it", m.line, d.path)
	}
	return ""
}

// appendMembers puts the members of a "<<" where it stands, so that, as in the
// original confd, they override those above it.
func (d *document) appendMembers(members []member, n *yaml.Node) ([]member, error) {
	for pair := range slices.Chunk(n.Content, 2) {
		name, value, line := target(pair[0]), pair[1], pair[0].Line
		var err error
		switch {
		case name.Kind != yaml.ScalarNode:
			err = d.errorf(line, "a list or map is used as a name; put text that starts with { or [ in quotes")
		case name.Tag == "!!merge" && name.Value == "<<":
			members, err = d.appendMerged(members, value)
		default:
			s := scalar{value: name.Value}
			if name.Tag == "!!binary" {
				if s, err = d.resolve(name); err != nil {
					err = d.errorf(line, "the name %w", err)
				}
			}
			members = append(members, member{s.value, value, line})
		}
		if err != nil {
			return nil, err
		}
	}
	return members, nil
}

func (d *document) appendMerged(members []member, n *yaml.Node) (_ []member, err error) {
	sources := []*yaml.Node{n}
	if n.Kind == yaml.SequenceNode {
		sources = n.Content
	}
	for _, source := range slices.Backward(sources) { // earlier ones win
		if target(source).Kind != yaml.MappingNode {
			return nil, d.errorf(source.Line, `"<<" can merge only maps; write "<<: *name" or "<<: [*one, *two]"`)
		}
		if members, err = d.appendMembers(members, target(source)); err != nil {
			return nil, err
		}
	}
	return members, nil
}

func target(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}
