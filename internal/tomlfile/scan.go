package tomlfile

import (
	"iter"
	"regexp"
	"strings"
)

// MaxDepth limits the brackets around a value, and the dots in a key. The parser has no limit
// of its own, and its time and memory grow with the square of the depth.
const MaxDepth = 100

// lexeme matches a string, a comment, a bare word or a bracket. A string need
// not be closed, so that no text is read twice.
var lexeme = regexp.MustCompile(`(?s:"""(?:\\.?|[^\\])*?(?:"{3,5}|\z)|'''.*?(?:'{3,5}|\z))|"(?:\\.|[^"\\\n])*"?|'[^'\n]*'?|#.*` +
	`|(?:\d{4}-\d\d-\d\d \d\d:)?[\w:.+-]+|[\[\]{}=,]`)

// word is what the parser does not tell of a piece of text.
type word struct {
	start, end int
	// bareValue says that it is a number, a boolean or a date.
	bareValue bool
	// name says that it is a key, or a part of one.
	name bool
	// depth is the number of brackets around it or, if greater, of dots in its key so far.
	depth int
}

func words(text string) iter.Seq[word] {
	return func(yield func(word) bool) {
		var open []byte
		inValue, dots := false, 0
		for w := (word{}); ; {
			at := lexeme.FindStringIndex(text[w.end:])
			if at == nil {
				return
			}
			w = word{start: w.end + at[0], end: w.end + at[1]}
			switch c := text[w.start]; c {
			case '#':
			case '=':
				inValue, dots = true, 0
			case ',':
				inValue = len(open) > 0 && open[len(open)-1] == '['
			case '[', '{':
				open, inValue = append(open, c), inValue && c == '['
			case ']', '}':
				open, inValue, dots = open[:max(len(open)-1, 0)], false, 0
			case '"', '\'':
				w.name, inValue = !inValue, false
			default:
				if w.bareValue, inValue = inValue, false; !w.bareValue {
					w.name = true
					dots += strings.Count(text[w.start:w.end], ".")
				}
			}
			if w.depth = max(len(open), dots); !yield(w) {
				return
			}
		}
	}
}

// TooDeep returns the offset at which text passes [MaxDepth], or -1.
func TooDeep(text string) int {
	if strings.Count(text, "[")+strings.Count(text, "{")+strings.Count(text, ".") <= MaxDepth {
		return -1 // as with most files, which are spared the scan
	}
	for w := range words(text) {
		if w.depth > MaxDepth {
			return w.start
		}
	}
	return -1
}
