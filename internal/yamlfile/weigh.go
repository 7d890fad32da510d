package yamlfile

import (
	"bytes"
	"strings"
)

// lookAheadWeight is what a comma or bracket costs in a list or map that could be
// a name. The parser then holds every token up to the closing bracket.
const lookAheadWeight = 20

// Weigh returns how many nodes text may have, and the offset at which that passes limit, or -1. The
// parser has no such limit, so this counts the punctuation that can start a node, even inside quotes.
func Weigh(text []byte, limit int) (weight, overAt int) {
	const spaces = " \t\r\n"
	flowWeight := 1
	for at, c := range text {
		switch c {
		case '-', '?', ':':
			// Punctuation or a quote next to a colon makes it a separator too.
			separates := at+1 == len(text) || text[at+1] >= 0x80 || strings.IndexByte(spaces+",[]{}", text[at+1]) >= 0 ||
				c == ':' && at > 0 && strings.IndexByte(spaces+`"']}`, text[at-1]) >= 0
			if separates && c == '-' {
				weight++
			} else if separates {
				weight += 2
			}
		case '&':
			weight++
		case '#':
			weight += 3
		case '{', '[':
			switch rest := text[at+1:]; {
			case bytes.HasPrefix(rest, []byte("}")), bytes.HasPrefix(rest, []byte("]")):
			case flowWeight == lookAheadWeight:
			case !endsInName(text[:at]) && !closesSoon(text[at:]):
				flowWeight = lookAheadWeight
			case c == '{':
				flowWeight = max(flowWeight, 2) // {a, b} has a null for each name
			}
			weight += flowWeight
		case ',':
			weight += flowWeight
		}
		if weight > limit {
			return weight, at
		}
	}
	return weight, -1
}

// closesSoon reports whether the bracket that starts text plainly closes so soon that the parser holds little.
func closesSoon(text []byte) bool {
	const soon = 512
	depth, quote := 0, byte(0)
	for at, c := range text[:min(len(text), soon)] {
		switch {
		case c == '\\':
			return false
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"' || c == '\'':
			if quote = c; strings.IndexByte(" ,:[{", text[at-1]) < 0 {
				return false // it may be part of a word
			}
		case c == '#' || c == '!': // a comment or a tag may hold brackets
			return false
		case c == '[' || c == '{':
			depth++
		case c == ']' || c == '}':
			if depth--; depth == 0 {
				return true
			}
		}
	}
	return false
}

// endsInName reports whether text ends in "name: ".
func endsInName(text []byte) bool {
	name, ok := bytes.CutSuffix(bytes.TrimRight(text, " \t"), []byte(":"))
	return ok && len(name) > 0 && name[len(name)-1] > ' '
}
