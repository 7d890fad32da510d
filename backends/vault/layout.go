package vault

import (
	"encoding/json"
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
	return appendFields(append(pairs, memkv.Pair{Key: name, Value: string(text)}), name, data)
}

func appendFields(pairs []memkv.Pair, name string, data map[string]any) []memkv.Pair {
	for field, value := range data {
		switch name := name + beforeField + "/" + field; value := value.(type) {
		case string:
			pairs = append(pairs, memkv.Pair{Key: name, Value: value})
		case map[string]any:
			pairs = appendFields(pairs, name, value)
		}
	}
	return pairs
}
