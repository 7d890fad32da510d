package file

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

// scalar is what a value reads as.
type scalar struct {
	value  string
	absent bool
	marker bool
	hint   hint
}

// markerTag, with no value, makes a key a folder marker, as Consul has them.
const markerTag = "!folder"

// hint is why a value may surprise its author.
type hint uint8

const (
	noHint hint = iota
	readAsBoolean
	inCurlyQuotes
)

// advice ends a sentence about the key.
func (h hint) advice() string {
	if h == readAsBoolean {
		return "is read as a boolean, which changes its text; put it in quotes, or use -file-verbatim, to keep it as typed"
	}
	return `is in curly quotes, which become part of the value; use straight ones (")`
}

// curly reports whether text is one line between typographic quotes.
func curly(text string) bool {
	first, size := utf8.DecodeRuneInString(text)
	last, _ := utf8.DecodeLastRuneInString(text[size:])
	return strings.ContainsRune("“‘„", first) && strings.ContainsRune("”’“", last) && !strings.Contains(text, "\n")
}

// decimal reports whether text is a whole number with no leading zero.
func decimal(text string) bool {
	digits := strings.TrimPrefix(text, "-")
	return digits != "" && digits[0] != '0' && strings.Trim(digits, "0123456789") == ""
}

// resolve reads a scalar node. Its text stays as typed, but for a null, a boolean of YAML 1.1, and a tagged value.
func (d *document) resolve(n *yaml.Node) (scalar, error) {
	s := scalar{value: n.Value}
	switch word := boolean(n.Value); {
	case n.Style&yaml.TaggedStyle != 0:
		return resolveTagged(n)
	case n.Style != 0, n.Tag == "!":
	case isNullWord(n.Value):
		s.absent = true
	case d.verbatim:
	case word != "" && word != n.Value && len(n.Value) > 1: // y and n are letters
		s = scalar{value: word, hint: readAsBoolean}
	case curly(n.Value):
		s.hint = inCurlyQuotes
	}
	return s, nil
}

func isNullWord(text string) bool {
	return text == "" || text == "~" || text == "null" || text == "Null" || text == "NULL"
}

// boolean returns "true" or "false" if YAML 1.1 reads text so, and otherwise "".
func boolean(text string) string {
	switch text {
	case "y", "Y", "yes", "Yes", "YES", "on", "On", "ON", "true", "True", "TRUE":
		return "true"
	case "n", "N", "no", "No", "NO", "off", "Off", "OFF", "false", "False", "FALSE":
		return "false"
	}
	return ""
}

// resolveTagged converts a value whose author has named its type.
func resolveTagged(n *yaml.Node) (scalar, error) {
	s, valid := scalar{value: n.Value}, true
	switch n.Tag {
	case "!!binary":
		data, err := base64.StdEncoding.DecodeString(n.Value)
		if err != nil {
			return scalar{}, errors.New("is not base64; correct it, or remove !!binary")
		}
		s.value = string(data)
	case markerTag:
		s.marker = n.Value == ""
	case "!!null":
		s.absent, valid = true, isNullWord(n.Value)
	case "!!bool":
		s.value = boolean(n.Value)
		valid = s.value != ""
	case "!!int":
		var number any
		if !decimal(n.Value) { // which may be too large to decode
			valid = n.Decode(&number) == nil
			s.value = fmt.Sprint(number)
		}
	case "!!float":
		var number float64
		valid = n.Decode(&number) == nil
		s.value = strconv.FormatFloat(number, 'f', -1, 64)
	}
	if !valid {
		return scalar{}, fmt.Errorf("is not a valid %s; correct it, or remove the tag", n.Tag)
	}
	return s, nil
}
