package vault

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/confd/confd/memkv"
)

// A name is the prefix that fetched it, endOfPrefix, the secret's key, and then
// beforeField + "/FIELD" for each level of fields. So what a prefix shows never
// depends on other prefixes, which may spell the same mount differently or have other rights.
const (
	endOfPrefix = "\x00"
	// beforeField is in no UTF-8 text and sorts last, so a nested secret beats a field of its name.
	beforeField = "\xff"
)

func (*backend) Spans(prefix string) []memkv.Span {
	return []memkv.Span{{Text: prefix + endOfPrefix}}
}

func (*backend) Key(name string) string {
	_, key, _ := strings.Cut(name, endOfPrefix)
	return strings.ReplaceAll(key, beforeField, "")
}

// appendSecret adds a lone string "value" as itself, and any other secret as its JSON and its fields.
func appendSecret(pairs []memkv.Pair, name string, data map[string]any) []memkv.Pair {
	if value, ok := data["value"].(string); ok && len(data) == 1 {
		return append(pairs, memkv.Pair{Key: name, Value: value})
	}
	text, _ := json.Marshal(data) // it came from JSON
	return appendValue(append(pairs, memkv.Pair{Key: name, Value: string(text)}), name, data)
}

// appendValue adds a string, number or boolean with its text as stored, and a map field by field.
// A list is no key, as in the original confd.
func appendValue(pairs []memkv.Pair, name string, value any) []memkv.Pair {
	switch value := value.(type) {
	case string, json.Number, bool:
		pairs = append(pairs, memkv.Pair{Key: name, Value: fmt.Sprint(value)})
	case map[string]any:
		for field, inner := range value {
			pairs = appendValue(pairs, name+beforeField+"/"+field, inner)
		}
	}
	return pairs
}
