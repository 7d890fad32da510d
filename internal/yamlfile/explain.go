package yamlfile

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// slips turns the library's messages, some of which quote the input, into a
// cause and a fix. The first match wins.
var slips = []struct{ message, advice string }{
	{"unknown anchor", "a value starts with * but names no anchor above it; put it in quotes, or define the anchor first"},
	{"tab character", tabAdvice},
	{"cannot start any token", "a name or value starts with a character that YAML reserves, such as @, % or `; put it in quotes, or remove it"},
	{"mapping values are not allowed", `a colon is out of place; put a value that holds ": " in quotes, or check the indentation and the colon of the line above`},
	{"could not find expected ':'", `the line lacks a colon; write "name: value", with a space after the colon`},
	{"escape", "a backslash in double quotes starts an invalid escape sequence; use single quotes, or double the backslash"},
	{"hexadecimal", "a backslash in double quotes starts an invalid escape sequence; use single quotes, or double the backslash"},
	{"unexpected end of stream", "a quote is not closed; close it"},
	{"unexpected document indicator", "a quote is not closed; close it"},
	{"',' or ']'", "a list lacks a comma or its closing ]; add it, or put the value in quotes"},
	{"',' or '}'", "a map lacks a comma or its closing }; add it, or put the value in quotes"},
	{"expected key", "the line does not fit the map above it; line it up with its siblings, and put the whole of a value in quotes"},
	{"'-' indicator", "the line does not fit the list above it; line it up with the other items"},
	{"sequence entries are not allowed", `a list item is out of place; start it on a line of its own, or put a value that starts with "- " in quotes`},
	{"<document start>", "the line does not fit the top level above it; line it up with the first name, or remove what follows the last bracket"},
	{"node content", "a value or a closing bracket is missing; add it, or put the value in quotes"},
	{"control characters", "the line holds a control character; remove it"},
	{"incompatible YAML document", "the %YAML line names a version other than 1.x; remove it"},
	{"comment without preceding", "a comment lacks the space before its #; add it"},
	{"max depth", "the file nests deeper than the limit of 10,000 levels; flatten it"},
}

const tabAdvice = "the line is indented with a tab; use spaces"

// unfinished are the messages that the parser gives only after the line that is at fault.
var unfinished = []string{"could not find expected ':'", "unexpected end of stream", "unexpected document indicator", "',' or '"}

var noBreakSpace = regexp.MustCompile(`^[ -]*\x{a0}|^[^:#]*:\x{a0}`)

// explain words the error that the parser gave on text.
func explain(text []byte, err error) *Error {
	e := &Error{1, "the line is not valid YAML; check its indentation, and put a value that starts with punctuation in quotes"}
	failure, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return e
	}
	says := func(words string) bool { return strings.Contains(failure.Message, words) }
	for _, slip := range slips {
		if says(slip.message) {
			e.Advice = slip.advice
			break
		}
	}
	switch {
	case failure.Stage == yaml.ReaderStage: // which counts bytes, and no lines
		e.Line += bytes.Count(text[:min(failure.Mark.Index, len(text))], []byte("\n"))
	case slices.ContainsFunc(unfinished, says):
		e.Line = max(1, failure.ContextMark.Line)
	default:
		e.Line = max(1, failure.Mark.Line)
	}
	var before, line []byte
	number := 0
	for next := range bytes.Lines(text) {
		if number == e.Line {
			break
		}
		before, line, number = line, next, number+1
	}
	const plainSpaces = "the line holds a no-break space; retype it with plain spaces"
	switch e.Line = max(1, number); { // the end of the text counts as its last line
	case noBreakSpace.Match(line):
		e.Advice = plainSpaces
	case noBreakSpace.Match(before): // the parser takes it for text, and stumbles only on the next line
		e.Line, e.Advice = e.Line-1, plainSpaces
	case bytes.HasPrefix(bytes.TrimLeft(line, " "), []byte("\t")):
		e.Advice = tabAdvice
	}
	return e
}
