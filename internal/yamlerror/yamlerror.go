// Package yamlerror says where and why text is not YAML, without quoting it.
package yamlerror

import (
	"bytes"
	"cmp"
	"io"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/confd/confd/internal/lazy"
)

// yamlSlips turns the library's messages, some of which quote the input, into a
// cause and a fix. The first match wins.
var yamlSlips = []struct{ message, advice string }{
	{"unknown anchor", "a value starts with * but names no anchor above it; put it in quotes, or define the anchor first"},
	{"tab character", tabAdvice},
	{"cannot start any token", "a name or value starts with a character that YAML reserves, such as @, % or `; put it in quotes, or remove it"},
	{"mapping values are not allowed", `a colon is out of place; put a value that holds ": " in quotes, or check the indentation and the colon of the line above`},
	{"could not find expected ':'", `the line lacks a colon; write "name: value", with a space after the colon`},
	{"escape", "a backslash in double quotes starts no known escape; use single quotes, or double the backslash"},
	{"hexdecimal", "a backslash in double quotes starts no known escape; use single quotes, or double the backslash"},
	{"unexpected end of stream", "a quote is not closed; close it"},
	{"unexpected document indicator", "a quote is not closed; close it"},
	{"',' or ']'", "a list lacks a comma or its closing ]; add it, or put the value in quotes"},
	{"',' or '}'", "a map lacks a comma or its closing }; add it, or put the value in quotes"},
	{"expected key", "the line does not fit the map above it; line it up with its siblings, and put the whole of a value in quotes"},
	{"'-' indicator", "the line does not fit the list above it; line it up with the other items"},
	{"sequence entries are not allowed", `a list item is out of place; start it on a line of its own, or put a value that starts with "- " in quotes`},
	{"node content", "a value or a closing bracket is missing; add it, or put the value in quotes"},
	{"control characters", "the line holds a control character; remove it"},
	{"incompatible YAML document", "the %YAML line names a version other than 1.1; remove it"},
	{"max depth", "the file nests deeper than the limit of 10,000 levels; flatten it"},
}

const tabAdvice = "the line is indented with a tab; use spaces"

var (
	yamlLine     = lazy.Regexp(`^yaml: line (\d+):`)
	noBreakSpace = lazy.Regexp(`^[ -]*\x{a0}|^[^:#]*:\x{a0}`)
)

// Explain returns the line, and "cause; fix", for the error that the parser gave on text.
func Explain(text []byte, err error) (line int, advice string) {
	line = faultyLine(text, err)
	advice = "the line is not valid YAML; check its indentation, and put a value that starts with punctuation in quotes"
	for _, slip := range yamlSlips {
		if strings.Contains(err.Error(), slip.message) {
			advice = slip.advice
			break
		}
	}
	lines := bytes.SplitN(text, []byte("\n"), line+1)
	if line <= len(lines) && bytes.HasPrefix(bytes.TrimLeft(lines[line-1], " "), []byte("\t")) {
		advice = tabAdvice
	}
	// The parser takes a no-break space for text, and may stumble only on the next line.
	for n := min(line, len(lines)); n >= max(line-1, 1); n-- {
		if noBreakSpace().Match(lines[n-1]) {
			return n, "the line holds a no-break space; retype it with plain spaces"
		}
	}
	return line, advice
}

// faultyLine finds the first line by which text fails as it does whole. The library
// gives the line on which the enclosing block starts, or none, so that must do only
// for a file too large to parse again and again.
func faultyLine(text []byte, err error) int {
	const largest = 1 << 20
	if len(text) > largest {
		line := 0
		if m := yamlLine().FindStringSubmatch(err.Error()); m != nil {
			line, _ = strconv.Atoi(m[1])
		}
		return cmp.Or(line, 1)
	}
	var ends []int
	end := 0
	for line := range bytes.Lines(text) {
		end += len(line)
		ends = append(ends, end)
	}
	whole := yamlFailure(text)
	return 1 + sort.Search(len(ends)-1, func(i int) bool { return yamlFailure(text[:ends[i]]) == whole })
}

func yamlFailure(text []byte) string {
	// The library treats the first line as no position, so nothing may stand on it.
	in := io.MultiReader(strings.NewReader("\n"), bytes.NewReader(text))
	for decoder := yaml.NewDecoder(in); ; {
		if err := decoder.Decode(new(yaml.Node)); err != nil {
			return err.Error()
		}
	}
}
