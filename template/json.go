package template

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// decodeJSON gives the types of encoding/json, but for numbers. Number picks those, or nil if one is out of range.
func (t *Template) decodeJSON(s string, number func(json.Number) any) (value any, err error) {
	values, objects := 1+strings.Count(s, ",")+strings.Count(s, "["), strings.Count(s, "{")
	t.take(float64(printCopies*len(s) + entrySize*values + 5*entrySize*objects))
	decoder := json.NewDecoder(strings.NewReader(s))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	rest := strings.TrimLeft(s[decoder.InputOffset():], " \t\r\n")
	switch syntax, malformed := errors.AsType[*json.SyntaxError](err); {
	case malformed:
		return nil, notJSONAt(int(syntax.Offset))
	case err != nil: // it ends too early
		return nil, notJSONAt(len(s))
	case rest != "":
		return nil, notJSONAt(len(s) - len(rest) + 1)
	}
	value = withLeaves(value, func(leaf any) any {
		if n, ok := leaf.(json.Number); ok {
			if leaf = number(n); leaf == nil {
				err = fault{"the JSON holds a number that is out of range", "put it in quotes"}
			}
		}
		return leaf
	})
	return value, err
}

func notJSONAt(offset int) fault {
	return fault{fmt.Sprintf("the text is not valid JSON at byte %d", offset), "correct the value"}
}
