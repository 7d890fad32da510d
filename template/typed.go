package template

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v4"
)

// typedNumber is a decoded number whose value would print as other text, such as 1.10 or 0644.
// It prints as it was typed, and computes as its value.
type typedNumber string

// asTyped returns value, which was read from text, in a type that prints as text.
// Zero stays a plain number, since no text is false in an if.
func asTyped(text string, value any) any {
	switch value.(type) {
	case int, int64, uint64, float64:
		if !reflect.ValueOf(value).IsZero() && fmt.Sprint(fullNumber(value)) != text {
			return typedNumber(text)
		}
	}
	return value
}

func jsonNumberAsTyped(n json.Number) any {
	value := plainestNumber(n)
	if _, isFloat := value.(float64); isFloat {
		return asTyped(n.String(), value)
	}
	return value
}

func (n typedNumber) isJSON() bool { return json.Valid([]byte(n)) }

func (n typedNumber) value() (value any) {
	if n.isJSON() {
		return plainestNumber(json.Number(n))
	}
	_ = (&yaml.Node{Kind: yaml.ScalarNode, Value: string(n)}).Decode(&value) // as it was decoded before
	return value
}

func (n typedNumber) Format(s fmt.State, verb rune) {
	if _, given := s.Precision(); verb == 'v' && !given {
		verb = 's'
	}
	if verb == 's' || verb == 'q' {
		fmt.Fprintf(s, fmt.FormatString(s, verb), string(n))
		return
	}
	fmt.Fprintf(s, fmt.FormatString(s, verb), n.value())
}

func (n typedNumber) MarshalJSON() ([]byte, error) {
	if n.isJSON() {
		return []byte(n), nil
	}
	return json.Marshal(n.value())
}

// untyped returns the value of a typedNumber, and anything else as it is.
func untyped(value any) any {
	if n, ok := value.(typedNumber); ok {
		return n.value()
	}
	return value
}

// computes reports whether Sprig's function of that name takes numbers. It would read a typedNumber as 0.
func computes(name string) bool {
	switch strings.TrimSuffix(name, "f") {
	case "int", "int64", "float64", "add", "add1", "sub", "mul", "div", "mod", "max", "min", "biggest",
		"ceil", "floor", "round", "slice", "duration", "durationRound", "date", "dateInZone", "date_in_zone", "htmlDate", "htmlDateInZone", "ago":
		return true
	}
	return false
}

// untype replaces each typedNumber in args, and in a last one that is variadic.
func untype(args []reflect.Value) {
	for i, arg := range args {
		if n, ok := arg.Interface().(typedNumber); ok {
			args[i] = reflect.ValueOf(n.value())
		} else if rest, ok := arg.Interface().([]any); ok && arg.Kind() == reflect.Slice {
			for j := range rest {
				rest[j] = untyped(rest[j])
			}
		}
	}
}
