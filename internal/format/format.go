// Package format checks that a rendered file parses. Since the file may hold
// secrets, and parsers quote their input, every message is one of this package's own.
package format

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/BurntSushi/toml"

	"github.com/confd/confd/internal/textfile"
	"github.com/confd/confd/internal/tomlfile"
)

// Names returns the formats that [Check] knows.
func Names() []string { return []string{"json", "yaml", "toml", "xml"} }

// Check returns nil if the whole of content is in the named format. An error reads
// "not valid JSON at line 3, column 7: cause". For YAML's syntax it has no column.
func Check(name string, content []byte) error {
	check, known := map[string]func([]byte) error{"json": checkJSON, "yaml": checkYAML, "toml": checkTOML, "xml": checkXML}[name]
	if !known {
		return fmt.Errorf("there is no format %q; use one of %s", name, strings.Join(Names(), ", "))
	}
	text, err := textfile.Decode(content)
	switch {
	case err != nil:
		err = faultAt(nil, 0, notUTF8)
	case name == "xml": // which may declare another encoding
		err = check(text)
	default:
		if err = checkUTF8(text); err == nil {
			err = check(text)
		}
	}
	if err != nil {
		return fmt.Errorf("not valid %s at %w", strings.ToUpper(name), err)
	}
	return nil
}

const notUTF8 = "the text is not UTF-8"

func checkUTF8(text []byte) error {
	for at := 0; at < len(text); {
		r, size := utf8.DecodeRune(text[at:])
		if r == utf8.RuneError && size == 1 {
			return faultAt(text, at, notUTF8)
		}
		at += size
	}
	return nil
}

// faultAt places a cause at a byte offset. Columns count characters, from 1.
func faultAt(text []byte, offset int, cause string) error {
	before := text[:min(max(offset, 0), len(text))]
	start := bytes.LastIndexByte(before, '\n') + 1
	return fault(1+bytes.Count(before, []byte("\n")), 1+utf8.RuneCount(before[start:]), cause)
}

func fault(line, column int, cause string) error {
	return fmt.Errorf("line %d, column %d: %s", line, column, cause)
}

// causes pairs patterns of a library's messages with what is said in their place. The first match wins.
type causes [][2]string

func (c causes) of(message string) string {
	for _, pair := range c {
		if regexp.MustCompile(pair[0]).MatchString(message) {
			return pair[1]
		}
	}
	return "the syntax is wrong"
}

func checkJSON(text []byte) error {
	failure, failed := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage)))
	switch {
	case !failed:
		return nil
	case len(bytes.TrimSpace(text)) == 0:
		return faultAt(text, 0, "the text is empty")
	case strings.HasPrefix(failure.Error(), "unexpected end"):
		return faultAt(text, len(bytes.TrimRight(text, " \t\r\n")), "the text ends before a quote or bracket is closed")
	}
	return faultAt(text, int(failure.Offset)-1, causes{
		{`after top-level value$`, "more text follows the value"},
		{`beginning of object key string$`, "a name in double quotes is missing, or there is an extra comma"},
		{`beginning of value$`, "a value is missing or lacks its double quotes, or there is an extra comma"},
		{`after object key$`, "a colon is missing"},
		{`after object key:value pair$`, "a comma or } is missing, or a quote in a string is not escaped"},
		{`after array element$`, "a comma or ] is missing, or a quote in a string is not escaped"},
		{`in string literal$`, "a string holds a line break or a control character"},
		{`escape`, "a backslash starts an invalid escape sequence"},
		{`numeric literal$`, "a number is malformed"},
		{`in literal`, "text lacks its double quotes"},
		{`max depth`, "it nests deeper than the limit of 10,000 levels"},
	}.of(failure.Error()))
}

func checkTOML(text []byte) error {
	if at := tomlfile.TooDeep(string(text)); at >= 0 {
		return faultAt(text, at, fmt.Sprintf("it nests deeper than the limit of %d levels", tomlfile.MaxDepth))
	}
	_, err := toml.Decode(string(text), new(map[string]any))
	if err == nil {
		return nil
	}
	failure, _ := errors.AsType[toml.ParseError](err)
	return faultAt(text, failure.Position.Start, causes{
		{`(?s)^Key '.*' (has|was) already`, "a key or table is defined twice"},
		{`^files cannot contain NULL|^TOML files cannot contain control`, "the text holds a control character"},
		{`^invalid escape|^expected \w+ hexadecimal digits|^Escaped character`, "a backslash starts an invalid escape sequence"},
		{`^strings cannot contain newlines|^unexpected EOF; expected ['"]`, "a quote is not closed"},
		{`^expected a comma`, "a comma or a closing bracket is missing"},
		{`^unexpected comma`, "there is an extra comma"},
		{`^[^"']*table (array )?name|^expected '\.' or '\]'`, "a table's name is malformed"},
		{`^expected '\.' or '='|^unexpected '[=.]'|expected key separator`, "the line is not of the form key = value"},
		{`^expected a top-level item to end`, "more text follows the value"},
		{`^(unexpected EOF; )?expected value`, "a value is missing or lacks its quotes"},
		{`is out of range for|^expected a digit|^[Ii]nvalid (float|integer|datetime)|^floats must|^not an? \w+ number|^cannot use sign`, "a number or date is malformed or out of range"},
	}.of(failure.Message))
}
