package file

import (
	"bytes"
	"errors"
	"strings"
)

// The limits are such that any one file loads in 2 GB of address space.
const (
	maxFileSize = 64 << 20
	// maxTOMLSize is lower because the TOML parser takes far more for each byte.
	maxTOMLSize = 16 << 20
	maxValues   = 2_250_000
	// bytesPerValue of a file's text count as one value, since both draw on the same memory.
	bytesPerValue = 40
	// maxKeyBytes stops a small file, deeply nested under long names, from filling memory.
	maxKeyBytes = 64 << 20
)

const (
	tooMuchTOML  = "the file is larger than the limit of 16 MiB for TOML; split it, or write it as JSON"
	tooManyMarks = "the file passes the limit of 2.25 million values, counting its punctuation and size; split it, or write it as JSON"
)

var (
	errTooLarge    = errors.New("the file is larger than the limit of 64 MiB")
	errTooMany     = errors.New("the file passes the limit of 2.25 million values, counting one for each 40 bytes too; split it")
	errKeysTooLong = errors.New("the keys, spelled out, pass the limit of 64 MiB; nest less deeply, or use shorter names")
)

// spend counts a value, which may be a list or a map, and its key against the limits.
func (d *document) spend(key string) error {
	if d.values++; d.values > maxValues {
		return errTooMany
	}
	if d.keyBytes += len(key); d.keyBytes > maxKeyBytes {
		return errKeysTooLong
	}
	return nil
}

// lookAheadWeight is what a comma or bracket costs in a list or map that could be
// a name. The parser then holds every token up to the closing bracket.
const lookAheadWeight = 20

// overweightYAML returns the offset at which YAML text may pass limit nodes, or -1. The parser
// has no such limit, so this counts the punctuation that can start a node, even inside quotes.
func overweightYAML(text []byte, limit int) int {
	const spaces = " \t\r\n"
	weight, flowWeight := 0, 1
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
			return at
		}
	}
	return -1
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

// overweightTOML is overweightYAML for TOML, whose parser takes about as much for a key as YAML's for ten nodes.
func overweightTOML(text []byte, limit int) int {
	weight := 0
	for at, c := range text {
		switch c {
		case '=', '[', '{':
			weight += 10
		case ',':
			weight += 3
		}
		if weight > limit {
			return at
		}
	}
	return -1
}
