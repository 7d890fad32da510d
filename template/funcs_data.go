package template

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	text "text/template"
)

func (t *Template) dataFuncs() text.FuncMap {
	return text.FuncMap{
		"json":         t.jsonObject,
		"jsonArray":    t.jsonArray,
		"map":          t.makeMap,
		"base64Encode": t.converting(func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }),
		"base64Decode": func(s string) (string, error) {
			t.take(float64(len(s)))
			return base64Decode(s)
		},
		"parseBool": parseBool,
		"atoi":      atoi,
		"required":  t.required,
	}
}

func (t *Template) jsonObject(s string) (map[string]any, error) {
	return decodeFloats[map[string]any](t, s, fault{"the text is JSON, but not an object", "read a list with jsonArray"})
}

func (t *Template) jsonArray(s string) ([]any, error) {
	return decodeFloats[[]any](t, s, fault{"the text is JSON, but not a list", "read an object with json"})
}

// decodeFloats gives numbers as floats, but for the integers that a float would round.
func decodeFloats[T map[string]any | []any](t *Template, s string, wrongShape fault) (T, error) {
	value, err := t.decodeJSON(s, floatUnlessRounded)
	if v, ok := value.(T); ok || value == nil {
		return v, err
	}
	return nil, wrongShape
}

func (t *Template) makeMap(args ...any) (map[string]any, error) {
	if len(args)%2 != 0 {
		return nil, fault{"the number of arguments is odd", "give a value after each name"}
	}
	t.take(float64(entrySize * (1 + len(args))))
	m := make(map[string]any, len(args)/2)
	for i := 0; i < len(args); i += 2 {
		name, ok := args[i].(string)
		if !ok {
			return nil, fault{fmt.Sprintf("argument %d is a name, but has type %T", i+1, args[i]), "make it text with quotes or print"}
		}
		m[name] = args[i+1]
	}
	return m, nil
}

// required refuses what Helm's does: nil and empty text, but not 0, false or an empty list.
func (t *Template) required(message string, value any) (any, error) {
	if value == nil || value == "" {
		return nil, fault{t.ownMessage(message), "supply the value"}
	}
	return value, nil
}

// ownMessage returns the message given to fail or required, unless it was computed.
func (t *Template) ownMessage(message string) string {
	if t.isLiteral(message) {
		return message
	}
	return "its message is not a string literal, so it may quote a value and is not shown"
}

func base64Decode(s string) (string, error) {
	data, err := base64.StdEncoding.DecodeString(s)
	if err != nil {
		return "", fault{"the text is not base64", `encode it with the standard alphabet and "=" padding`}
	}
	return string(data), nil
}

func parseBool(s string) (bool, error) {
	b, err := strconv.ParseBool(s)
	if err != nil {
		return false, fault{"the text is not a boolean", "use true, false, t, f, 1 or 0"}
	}
	return b, nil
}

func atoi(s string) (int, error) {
	n, err := strconv.Atoi(s)
	switch {
	case errors.Is(err, strconv.ErrRange):
		return 0, fault{"the number is out of range", fmt.Sprintf("use one that fits in %d bits", strconv.IntSize)}
	case err != nil:
		return 0, fault{"the text is not a whole number", "use digits only, with no space, unit or line break"}
	}
	return n, nil
}
