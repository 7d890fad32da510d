package yamlfile

import (
	"slices"

	"go.yaml.in/yaml/v4"
)

// Member is a name in a map, and its value. Neither is an alias.
type Member struct {
	Name, Value *yaml.Node
	Line        int
	// Merged says that it came by way of "<<".
	Merged bool
}

// Members lists a map's members so that, of equal names, the last wins: those of
// its "<<" come first, wherever that stands. The document must have passed [Measure].
func Members(mapping *yaml.Node) ([]Member, *Error) {
	return appendMembers(make([]Member, 0, len(mapping.Content)/2), mapping, false)
}

func appendMembers(members []Member, mapping *yaml.Node, merged bool) (_ []Member, err *Error) {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if isMerge(pair[0]) {
			if members, err = appendMerged(members, pair[1]); err != nil {
				return nil, err
			}
		}
	}
	for pair := range slices.Chunk(mapping.Content, 2) {
		name, line := Target(pair[0]), pair[0].Line
		if name.Kind != yaml.ScalarNode {
			return nil, &Error{line, "a list or map is used as a name; put text that starts with { or [ in quotes"}
		}
		if !isMerge(name) {
			members = append(members, Member{name, Target(pair[1]), line, merged})
		}
	}
	return members, nil
}

func appendMerged(members []Member, n *yaml.Node) (_ []Member, err *Error) {
	sources := []*yaml.Node{n}
	if Target(n).Kind == yaml.SequenceNode {
		sources = Target(n).Content
	}
	for _, source := range slices.Backward(sources) { // earlier ones win
		if Target(source).Kind != yaml.MappingNode {
			return nil, &Error{source.Line, `"<<" can merge only maps; write "<<: *name" or "<<: [*one, *two]"`}
		}
		if members, err = appendMembers(members, Target(source), true); err != nil {
			return nil, err
		}
	}
	return members, nil
}

func isMerge(name *yaml.Node) bool {
	return Target(name).Tag == "!!merge" && Target(name).Value == "<<"
}
