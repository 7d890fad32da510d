package tomlfile

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/BurntSushi/toml"
)

const backslashFix = `put the text in single quotes, as in 'C:\confd\app.conf', or double each backslash`

// slips turns the library's messages, which quote the input, into a cause and a
// fix. The first match wins, and KEY stands for the key being read.
var slips = []struct {
	message string // a regular expression
	advice  string
}{
	{`^Key '.*' (has|was) already`, "KEY is set twice; remove or rename one of the two"},
	{`^files cannot contain NULL|^invalid UTF-8|control characters: '0x00'`, "the text is not UTF-8; save the file as UTF-8"},
	{`^TOML files cannot contain control`, "the line holds a control character; remove it, and end lines with LF or CRLF"},
	{`^invalid escape|^expected \w+ hexadecimal digits|^Escaped character`, "a backslash in KEY starts an invalid escape sequence; " + backslashFix},
	{`^Invalid integer .* leading zeroes$`, `KEY is a number that starts with 0; put it in quotes, as in mode = "0644"`},
	{`^strings cannot contain newlines|^unexpected EOF; expected ['"]`, `the quotes around KEY are not closed; close them on the same line, or use """ around several lines`},
	{`^unexpected EOF; expected value|^expected value but found '(\\n|#)'`, `KEY has no value; write one after the =, or "" for none`},
	{`^expected a comma \(`, `the list in KEY lacks a comma or its closing ]; write it as in ["one", "two"]`},
	{`^expected a comma or`, `the table in KEY lacks a comma or its closing }; write it as in {a = 1, b = 2}`},
	{`^unexpected comma`, "KEY has an extra comma; remove it"},
	{`^[^"']*table (array )?name|^expected '\.' or '\]'`, "the table's name is malformed; write it as in [template]"},
	{`^expected '\.' or '='|^unexpected '[=.]'|expected key separator`, `the line is not a setting; write key = "value", or start a comment with #`},
	{`^expected a top-level item to end`, `more text follows the value; put the whole value in quotes, write a quote inside it as \", and start a comment with #`},
	{`is out of range for`, "KEY is too large a number; put it in quotes"},
	{`^expected (value|a digit)|^[Ii]nvalid (float|integer|datetime)|^floats must|^not an? \w+ number|^cannot use sign`,
		`KEY is not a string, a number, true or false; put text in quotes, as in key = "text"`},
}

// explain turns a parser's error into "path:line:column: cause; fix".
func (f *file) explain(err error) error {
	var failure toml.ParseError
	errors.As(err, &failure)
	// At the end of the file, the mistake is on the last line that holds anything.
	at := min(max(failure.Position.Start, 0), max(len(strings.TrimRight(f.text, "\n"))-1, 0))
	line := f.lineAt(at)
	advice := advise(failure, f.text[at:], strings.SplitN(f.text, "\n", line+1)[line-1])
	return fmt.Errorf("%s: %s", f.place(at), advice)
}

// advise names the slip, given the text from where the parser stopped, and that whole line.
func advise(failure toml.ParseError, rest, line string) string {
	bare := quoted.ReplaceAllString(line, "")
	switch {
	case strings.ContainsAny(bare, "“”‘’„") || strings.Contains(failure.Message, "newlines") && strings.ContainsAny(line, "”’"):
		return `the line holds curly quotes; replace them with straight ones (")`
	case strings.ContainsFunc(bare, invisible):
		return "the line holds a no-break or invisible space; retype it with plain spaces"
	case strings.HasPrefix(rest, "{{") || strings.Contains(bare, "${"):
		return `the line holds a placeholder outside quotes; fill it in, or put it in quotes`
	}
	for _, slip := range slips {
		if regexp.MustCompile(slip.message).MatchString(failure.Message) {
			return strings.Replace(slip.advice, "KEY", subject(failure), 1)
		}
	}
	return `the line is not valid TOML; write key = "value", and close every quote and bracket`
}

var (
	// quoted matches the strings and the comment of a line, where any character may stand.
	quoted       = regexp.MustCompile(`"(\\.|[^"\\])*"|'[^']*'|#.*`)
	duplicateKey = regexp.MustCompile(`^Key '(.*)' (?:has|was) already`)
)

func subject(failure toml.ParseError) string {
	if m := duplicateKey.FindStringSubmatch(failure.Message); m != nil {
		return m[1]
	}
	if failure.LastKey == "" {
		return "the value"
	}
	return failure.LastKey[strings.LastIndex(failure.LastKey, ".")+1:]
}

func invisible(r rune) bool {
	return r > unicode.MaxASCII && unicode.In(r, unicode.Zs, unicode.Cf)
}
