package tomlfile

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/confd/confd/internal/textfile"
)

// looseInteger is one that TOML forbids: it has a leading zero, or may not fit in 64 bits.
var looseInteger = regexp.MustCompile(`^[-+]?(0\d+|\d[\d_]{18,})$`)

// ParseVerbatim is [Parse], but gives each number, boolean and date as the string that
// was typed. It therefore also takes integers such as 0644, and those of any size.
func ParseVerbatim(path string, data []byte) (*Table, error) {
	data, err := textfile.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s:1: %w; save the file as UTF-8", path, err)
	}
	text := string(data)
	if at := tooManyNames(text); at >= 0 && TooDeep(text) < 0 {
		return nil, fmt.Errorf("%s:%d: the full paths of the keys exceed the limit for TOML; nest less deeply, or write the file as JSON", path, 1+strings.Count(text[:at], "\n"))
	}
	f, _, err := parse(path, quote(text, looseInteger.MatchString), false)
	if err != nil {
		return nil, err
	}
	return Parse(path, quote(f.text, func(string) bool { return true }))
}

// quote puts the chosen numbers, booleans and dates in quotes.
func quote(text string, chosen func(string) bool) []byte {
	quoted, done := make([]byte, 0, len(text)), 0
	for w := range words(text) {
		if w.bareValue && chosen(text[w.start:w.end]) {
			quoted = fmt.Appendf(quoted, `%s"%s"`, text[done:w.start], text[w.start:w.end])
			done = w.end
		}
	}
	return append(quoted, text[done:]...)
}

// tooManyNames returns the offset at which the names in text pass what the parser can hold, or -1.
// It keeps the whole path of each name, and so grows with their number times their length.
func tooManyNames(text string) int {
	const limit, perName, perStep = 256 << 20, 1000, 16
	outer := []int{0} // the path's size in the present table, and at each open bracket
	size, total, inHeader, previous := 0, 0, false, byte(0)
	for w := range words(text) {
		switch c := text[w.start]; {
		case c == '#':
			continue
		case w.name:
			steps := 1 + strings.Count(text[w.start:w.end], ".")
			size += w.end - w.start + steps*perStep
			if total += steps * (size + perName); total > limit {
				return w.start
			}
		case c == '=':
		case c == '[' && len(outer) == 1 && previous != '=':
			inHeader, size = true, 0
		case c == '[' || c == '{':
			outer = append(outer, size)
		case c == ']' && inHeader:
			inHeader, outer[0] = false, size
		default:
			if (c == ']' || c == '}') && len(outer) > 1 {
				outer = outer[:len(outer)-1]
			}
			size = outer[len(outer)-1]
		}
		previous = text[w.start]
	}
	return -1
}
