package template

import (
	"bytes"
	"cmp"
	"encoding/base32"
	"math/rand/v2"
	"strings"
	text "text/template"
	"unicode"
	"unicode/utf8"

	"github.com/clipperhouse/uax29/v2/graphemes"
)

// replaceTextFuncs replaces those of Sprig's that count bytes, and so break characters, or that give an error as their result.
func replaceTextFuncs(table text.FuncMap) {
	wrap, wrapWith := table["wrap"].(func(int, string) string), table["wrapWith"].(func(int, string, string) string)
	table["wrap"] = func(width int, s string) string {
		return wrapCharacters(s, "\n", func(ascii string) string { return wrap(width, ascii) })
	}
	table["wrapWith"] = func(width int, separator, s string) string {
		return wrapCharacters(s, cmp.Or(separator, "\n"), func(ascii string) string { return wrapWith(width, "\n", ascii) })
	}
	for _, name := range []string{"snakecase", "kebabcase", "camelcase"} {
		table[name] = keepingAccents(table[name].(func(string) string))
	}
	table["nospace"] = func(s string) string { return strings.Join(strings.Fields(s), "") }
	table["initials"], table["shuffle"] = initials, shuffle
	table["trunc"], table["substr"] = trunc, substr
	table["abbrev"] = func(width int, s string) string { return abbreviate(0, width, s) }
	table["abbrevboth"] = abbreviate
	table["b64dec"], table["b32dec"] = base64Decode, base32Decode
}

// characters is text, split into what a reader takes for one character each, such as a letter with its accents.
type characters struct {
	text   string
	starts []int32 // and the end
}

func charactersOf(s string) characters {
	starts := make([]int32, 1, len(s)+1)
	for each := graphemes.FromString(s); each.Next(); {
		if each.Value() == "\r\n" { // two, so that ASCII counts as in Sprig
			starts = append(starts, int32(each.End()-1))
		}
		starts = append(starts, int32(each.End()))
	}
	return characters{s, starts}
}

func (c characters) count() int { return len(c.starts) - 1 }

func (c characters) slice(from, to int) string { return c.text[c.starts[from]:c.starts[to]] }

func initials(s string) string {
	var out strings.Builder
	for word := range strings.FieldsSeq(s) {
		out.WriteString(graphemes.FromString(word).First())
	}
	return out.String()
}

func shuffle(s string) string {
	var out strings.Builder
	c := charactersOf(s)
	for _, i := range rand.Perm(c.count()) {
		out.WriteString(c.slice(i, i+1))
	}
	return out.String()
}

// trunc keeps the first n characters or, if n is negative, the last.
func trunc(n int, s string) string {
	c := charactersOf(s)
	if n < 0 {
		return c.slice(max(0, c.count()+n), c.count())
	}
	return c.slice(0, min(n, c.count()))
}

func substr(from, to int, s string) (string, error) {
	c := charactersOf(s)
	if from = max(from, 0); to < 0 || to > c.count() {
		to = c.count()
	}
	if from > to {
		return "", fault{"the start is past the end", checkLength}
	}
	return c.slice(from, to), nil
}

// abbreviate fits s into width characters, among them the one at offset, with dots for what it leaves out.
func abbreviate(offset, width int, s string) string {
	const dots = "..."
	c := charactersOf(s)
	n, room := c.count(), width-len(dots)
	if n <= width || room < 1 || offset > 0 && room <= len(dots) {
		return s
	}
	switch offset = min(offset, n-room); {
	case offset <= len(dots)+1:
		return c.slice(0, room) + dots
	case offset+room < n:
		return dots + c.slice(offset, offset+room-len(dots)) + dots
	}
	return dots + c.slice(offset, n)
}

// wrapCharacters has wrap place its line breaks in a text of one byte for each character of s.
func wrapCharacters(s, separator string, wrap func(ascii string) string) string {
	c := charactersOf(s)
	ascii := bytes.Repeat([]byte("x"), c.count())
	for i := range ascii {
		if c.slice(i, i+1) == " " {
			ascii[i] = ' '
		}
	}
	var out strings.Builder
	next := 0
	for _, b := range []byte(wrap(string(ascii))) {
		switch b {
		case '\n':
			out.WriteString(separator)
		case ' ':
			out.WriteByte(b)
		default:
			next += bytes.IndexByte(ascii[next:], 'x') + 1
			out.WriteString(c.slice(next-1, next))
		}
	}
	return out.String()
}

// keepingAccents hides combining marks from recase, which would take each for the end of a word.
func keepingAccents(recase func(string) string) func(string) string {
	return func(s string) string {
		var bare, out strings.Builder
		var marks []string // of each letter
		for each := graphemes.FromString(s); each.Next(); {
			if first, size := utf8.DecodeRuneInString(each.Value()); unicode.IsLetter(first) {
				bare.WriteRune(first)
				marks = append(marks, each.Value()[size:])
			} else {
				bare.WriteString(each.Value())
			}
		}
		if bare.Len() == len(s) {
			return recase(s)
		}
		for _, r := range recase(bare.String()) {
			if out.WriteRune(r); unicode.IsLetter(r) && len(marks) > 0 {
				out.WriteString(marks[0])
				marks = marks[1:]
			}
		}
		return out.String()
	}
}

func base32Decode(s string) (string, error) {
	data, err := base32.StdEncoding.DecodeString(s)
	if err != nil {
		return "", fault{"the text is not base32", `encode it with the standard alphabet and "=" padding`}
	}
	return string(data), nil
}
