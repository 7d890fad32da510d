package template

import (
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
)

// maxExactFloat is where float64 starts to skip whole numbers.
const maxExactFloat = 1 << 53

// plainestNumber gives n the plainest type that holds it.
func plainestNumber(n json.Number) any {
	if i, err := strconv.Atoi(n.String()); err == nil {
		return i
	}
	if u, err := strconv.ParseUint(n.String(), 10, 64); err == nil {
		return u
	}
	if f, err := n.Float64(); err == nil && strings.ContainsAny(n.String(), ".eE") {
		return f
	}
	return n
}

// floatUnlessRounded makes a float of n, as the original confd does, unless n is an integer too large for that.
// It returns nil for a fraction or an exponent that is out of range.
func floatUnlessRounded(n json.Number) any {
	f, err := n.Float64()
	if math.Abs(f) >= maxExactFloat && !strings.ContainsAny(n.String(), ".eE") && strings.TrimPrefix(n.String(), "-") != strconv.FormatInt(maxExactFloat, 10) {
		return plainestNumber(n)
	}
	if err != nil {
		return nil
	}
	return f
}

// fullFloat prints as 3600000 where a float64 prints as 3.6e+06.
type fullFloat float64

func (f fullFloat) Format(s fmt.State, verb rune) {
	if _, given := s.Precision(); verb != 'v' || given {
		fmt.Fprintf(s, fmt.FormatString(s, verb), float64(f))
		return
	}
	fmt.Fprintf(s, fmt.FormatString(s, 's'), strconv.FormatFloat(float64(f), 'f', -1, 64))
}

// inFull returns value, or a copy of it whose large floats print with no exponent. Value must have been weighed.
func (t *Template) inFull(value any) any {
	if t.decodes {
		return withLeaves(value, fullNumber)
	}
	return value
}

func fullNumber(value any) any {
	switch v := value.(type) {
	case float64:
		if size := math.Abs(v); 1e6 <= size && size < 1e21 { // from there on, JSON itself has an exponent
			return fullFloat(v)
		}
	case json.Number: // print would take it for text, and put no space beside it
		if n, whole := new(big.Int).SetString(v.String(), 10); whole {
			return n
		}
	case typedNumber: // likewise
		return struct{ typedNumber }{v}
	}
	return value
}
