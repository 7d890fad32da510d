package file

import (
	"path"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/confd/confd/internal/yamlfile"
)

// flatten adds an entry for each scalar in n, which is the value of key. It lets go of
// the nodes on its way, as they are most of the memory, unless an alias may need them again.
func (d *document) flatten(key string, n *yaml.Node, line int, shared bool) error {
	if err := d.spend(key); err != nil {
		return d.errorf(line, "%w", err)
	}
	switch shared = shared || n.Anchor != ""; n.Kind {
	case yaml.SequenceNode:
		for i, item := range n.Content {
			if err := d.flatten(path.Join(key, strconv.Itoa(i)), yamlfile.Target(item), item.Line, shared); err != nil {
				return err
			}
			if !shared {
				n.Content[i] = nil
			}
		}
	case yaml.MappingNode:
		return d.flattenMap(key, n, shared)
	default:
		s, err := d.resolve(n)
		if err != nil {
			return d.errorf(line, "the value of %s %w", key, err)
		}
		if !s.absent {
			d.entries = append(d.entries, entry{key: key, value: s.value, hint: s.hint, marker: s.marker, line: int32(line)})
		}
	}
	return nil
}

func (d *document) flattenMap(key string, n *yaml.Node, shared bool) error {
	members, failure := yamlfile.Members(n)
	if failure != nil {
		return d.yamlError(failure)
	}
	// A name given twice takes its last value whole.
	names, last := make([]string, len(members)), make(map[string]int, len(members))
	for i, m := range members {
		if n.Style&yaml.FlowStyle != 0 && startsWithComment(m) {
			return d.errorf(m.Line, "YAML and JSON have no comments of this kind; remove this one")
		}
		names[i] = m.Name.Value
		if m.Name.Tag == "!!binary" {
			s, err := d.resolve(m.Name)
			if err != nil {
				return d.errorf(m.Line, "the name %w", err)
			}
			names[i] = s.value
		}
		last[names[i]] = i
	}
	if !shared {
		n.Content = nil
	}
	for i, m := range members {
		if last[names[i]] != i {
			continue
		}
		d.checkName(names[i], m.Line)
		if err := d.flatten(path.Join(key, names[i]), m.Value, m.Line, shared || m.Merged); err != nil {
			return err
		}
		members[i] = yamlfile.Member{}
	}
	return nil
}

// startsWithComment reports whether m's name is a // or /* comment run together with the line below, as YAML reads it.
func startsWithComment(m yamlfile.Member) bool {
	name := m.Name.Value
	return m.Name.Style == 0 && m.Value.Line > m.Line && strings.Contains(name, " ") &&
		(strings.HasPrefix(name, "//") || strings.HasPrefix(name, "/*"))
}
