package template

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/confd/confd/internal/yamlfile"
)

var decimalInteger = regexp.MustCompile(`^-?(0|[1-9]\d*)$`)

// These are about what the library takes for each value that it reads, and for each that it writes.
const yamlInputSize, yamlOutputSize = 250, 1000

func (t *Template) fromYAML(s string) (value any, err error) {
	text := []byte(strings.TrimPrefix(s, bom))
	nodes, _ := yamlfile.Weigh(text, maxMemory/yamlInputSize)
	t.take(float64(printCopies*len(text) + yamlInputSize*nodes))
	var failure *yamlfile.Error
	for root, parseFailure := range yamlfile.Documents(text) {
		if failure = parseFailure; failure == nil {
			failure = yamlfile.Measure(root)
		}
		if failure == nil {
			value, failure = t.decodeYAML(root)
		}
		break
	}
	if failure != nil {
		cause, fix, _ := strings.Cut(failure.Advice, "; ")
		return nil, fault{fmt.Sprintf("the text is not valid YAML near its line %d: %s", failure.Line, cause), fix}
	}
	return value, nil
}

// decodeYAML gives the types of JSON, so names and dates stay text. The library's decoding of a map is quadratic.
func (t *Template) decodeYAML(n *yaml.Node) (value any, failure *yamlfile.Error) {
	t.take(entrySize) // aliases make more values than there are nodes
	switch n = yamlfile.Target(n); {
	case n.Kind == yaml.MappingNode:
		return t.decodeYAMLMap(n)
	case n.Kind == yaml.SequenceNode:
		list := make([]any, len(n.Content))
		for i := 0; i < len(list) && failure == nil; i++ {
			list[i], failure = t.decodeYAML(n.Content[i])
		}
		return list, failure
	case n.Style == 0 && n.Tag != "!" && decimalInteger.MatchString(n.Value):
		return plainestNumber(json.Number(n.Value)), nil
	case n.Tag == "!!str", n.Tag == "!!timestamp", n.Tag == "!!merge":
		return n.Value, nil
	case n.Decode(&value) != nil:
		return nil, &yamlfile.Error{Line: n.Line, Advice: "a value does not fit its tag; correct it, or remove the tag"}
	case n.Style == 0:
		return asTyped(n.Value, value), nil
	}
	return value, nil
}

func (t *Template) decodeYAMLMap(n *yaml.Node) (any, *yamlfile.Error) {
	members, failure := yamlfile.Members(n)
	if failure != nil {
		return nil, failure
	}
	values, own := make(map[string]any, len(members)), map[string]bool{}
	for _, m := range members {
		if own[m.Name.Value] {
			return nil, &yamlfile.Error{Line: m.Line, Advice: "a map repeats a name; remove one of the two"}
		}
		own[m.Name.Value] = !m.Merged
		if values[m.Name.Value], failure = t.decodeYAML(m.Value); failure != nil {
			return nil, failure
		}
	}
	return values, nil
}

// toYAML goes by way of JSON, as Helm's does, so that fields keep their names and whole floats lose their exponent.
func (t *Template) toYAML(value any) (string, error) {
	s, err := toJSON(value)
	if err != nil {
		return "", err
	}
	value, err = t.decodeJSON(s, func(n json.Number) any {
		return &yaml.Node{Kind: yaml.ScalarNode, Value: n.String()} // which keeps its text, without quotes
	})
	if err != nil {
		return "", err
	}
	out, err := yaml.Dump(value, yaml.WithV3Defaults(), yaml.WithIndent(2), yaml.WithCompactSeqIndent(true), yaml.WithLineWidth(-1))
	return strings.TrimSuffix(string(out), "\n"), err
}
