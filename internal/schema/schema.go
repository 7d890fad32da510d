// Package schema has the parts of the JSON Schemas for confd's TOML files. Each
// describes what the tomlfile method of the same name reads, in its usual spelling.
package schema

import (
	"encoding/json"
	"io"
	"maps"
	"strings"
)

// Schema is a JSON Schema of draft 7, the latest that editors agree on.
type Schema = map[string]any

const (
	digits   = `^\s*[-+]?[0-9]+\s*$`
	variable = `\$\{`
)

// String is any text.
func String(about string) Schema { return Schema{"description": about, "type": "string"} }

// Matching is text that matches a regular expression.
func Matching(about, pattern string) Schema { return With(String(about), "pattern", pattern) }

// Strings is a list of text, or one text.
func Strings(about string) Schema {
	return Schema{"description": about, "type": []string{"array", "string"}, "items": Schema{"type": "string"}}
}

// Bool is a boolean, which may be in quotes.
func Bool(about string) Schema {
	return Schema{"description": about, "type": []string{"boolean", "string"}, "pattern": `^([01tTfF]|true|True|TRUE|false|False|FALSE)$`}
}

// IntOr is a whole number from least up, or text that matches pattern. An empty one matches all.
func IntOr(about string, least int, pattern string) Schema {
	s := Schema{"description": about, "type": []string{"integer", "string"}, "minimum": least}
	if pattern != "" {
		s["pattern"] = pattern
	}
	return s
}

// Int is a whole number from least up, which may be in quotes.
func Int(about string, least int) Schema { return IntOr(about, least, digits) }

// Duration is whole seconds, or text such as "1m30s".
func Duration(about string) Schema {
	return IntOr(about, 0, `^\s*\+?([0-9]+|([0-9.]+(ns|us|µs|ms|s|m|h))+)\s*$`)
}

// Choice is one of some words.
func Choice(about string, words ...string) Schema { return With(String(about), "enum", words) }

// Offering is any text, for which an editor offers some words.
func Offering(about string, words ...string) Schema {
	return With(String(about), "anyOf", []Schema{{"enum": words}, {"type": "string"}})
}

// Table has those keys and no others.
func Table(about string, keys map[string]Schema, required ...string) Schema {
	table := Schema{"description": about, "type": "object", "properties": keys, "additionalProperties": false}
	if len(required) > 0 {
		table["required"] = required
	}
	return table
}

// With returns s with one more keyword.
func With(s Schema, keyword string, value any) Schema {
	s = maps.Clone(s)
	s[keyword] = value
	return s
}

// Expanded returns s for a key in which ${VAR} may stand for the value.
func Expanded(s Schema) Schema {
	if pattern, ok := s["pattern"].(string); ok {
		return With(s, "pattern", pattern+"|"+variable)
	}
	if words, ok := s["enum"].([]string); ok {
		s = With(s, "anyOf", []Schema{{"enum": words}, {"pattern": variable}})
		delete(s, "enum")
	}
	return s
}

// Sentence turns a phrase of the help into a description.
func Sentence(phrase string) string { return strings.ToUpper(phrase[:1]) + phrase[1:] + "." }

// Write prints s as the schema of a whole file.
func Write(w io.Writer, title string, s Schema) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(With(With(s, "title", title), "$schema", "http://json-schema.org/draft-07/schema#"))
}
