package template

import (
	"encoding/json"
	"math"
	"reflect"
	"strings"
	text "text/template"

	"github.com/BurntSushi/toml"
)

func (t *Template) formatFuncs() text.FuncMap {
	return text.FuncMap{
		"fromJson": t.fromJSON,
		"fromYaml": t.fromYAML,
		"toJson":   t.encoding(toJSON, entrySize),
		"toYaml":   t.encoding(t.toYAML, yamlOutputSize),
		"toToml":   t.encoding(toTOML, entrySize),
	}
}

func (t *Template) encoding(encode func(any) (string, error), perItem float64) func(any) (string, error) {
	return func(value any) (string, error) {
		t.take(t.escapeSize(perItem, value))
		s, err := encode(value)
		return t.bounded(s), err
	}
}

func (t *Template) fromJSON(s string) (any, error) {
	return t.decodeJSON(strings.TrimPrefix(s, bom), jsonNumberAsTyped)
}

func toJSON(value any) (string, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return "", fault{"the value holds something that JSON cannot represent, such as an infinite number", "convert it to text with toString"}
	}
	return string(data), nil
}

func toTOML(value any) (string, error) {
	if reflect.ValueOf(value).Kind() != reflect.Map {
		return "", fault{"a TOML document is a map, and this value is not", "give it a name with dict"}
	}
	data, err := toml.Marshal(withLeaves(value, tomlNumber))
	if err != nil {
		return "", fault{"the value holds something that TOML cannot represent, such as a null in a list", "remove that with compact"}
	}
	return string(data), nil
}

// tomlLiteral is written as it is.
type tomlLiteral string

func (l tomlLiteral) MarshalTOML() ([]byte, error) { return []byte(l), nil }

// tomlNumber has the encoder write a number as toJson does, and not 80 as 80.0.
func tomlNumber(value any) any {
	switch v := value.(type) {
	case float64:
		if v == math.Trunc(v) && math.Abs(v) <= maxExactFloat {
			return int64(v)
		}
	case json.Number:
		return tomlLiteral(v)
	case typedNumber:
		if v.isJSON() {
			return tomlLiteral(v)
		}
		return v.value()
	}
	return value
}
