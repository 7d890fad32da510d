package tomlfile

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/BurntSushi/toml"
)

var (
	integer = regexp.MustCompile(`^[ \t]*([-+]?\w+)`)
	// escapedPath is what is left of "C:\temp" or "C:\new" once TOML has read the escape.
	escapedPath = regexp.MustCompile(`^[A-Za-z]:[\x08\t\n\f\r\x1b]`)
)

// Value returns the value as a string, int64, float64, bool, time.Time, []any,
// map[string]any or []map[string]any.
func (e Entry) Value() any {
	if e.expanded != nil {
		return e.expanded
	}
	var v any
	_ = e.file.meta.PrimitiveDecode(e.raw, &v) // any value fits
	return v
}

// Literal returns an integer as it was typed, such as "0o644", and "" for any other value.
func (e Entry) Literal() string {
	n, ok := e.Value().(int64)
	if !ok {
		return ""
	}
	at := e.position().Start
	before, rest := e.file.text[:at], e.file.text[at:]
	if !strings.HasSuffix(strings.TrimRight(before, " \t"), "=") {
		_, rest, _ = strings.Cut(rest, "=") // in an inline table the position is the key's
	}
	if m := integer.FindStringSubmatch(rest); m != nil {
		return m[1]
	}
	return strconv.FormatInt(n, 10)
}

// Table returns the value as a table.
func (e Entry) Table() (*Table, error) {
	t, ok := e.table()
	if !ok {
		return nil, e.Errorf("%s must be a table, not %s; write [%s] on a line of its own", e.Key, kind(e.Value()), e.path)
	}
	return t, nil
}

func (e Entry) table() (*Table, bool) {
	var members map[string]toml.Primitive
	if _, ok := e.Value().(map[string]any); !ok || e.file.meta.PrimitiveDecode(e.raw, &members) != nil {
		return nil, false
	}
	return e.file.table(e.path, members), true
}

// String returns the value as a string.
func (e Entry) String() (string, error) {
	s, ok := e.Value().(string)
	if !ok {
		return "", e.mismatch("a string in quotes", `"text"`)
	}
	return s, e.checkPath(s)
}

// Strings returns the value as a list of strings. A lone string is a list of one.
func (e Entry) Strings() ([]string, error) {
	const want, example = "a list of strings in quotes", `["one", "two"]`
	var items []any
	switch v := e.Value().(type) {
	case string:
		items = []any{v}
	case []any:
		items = v
	default:
		return nil, e.mismatch(want, example)
	}
	list := make([]string, len(items))
	for i, item := range items {
		s, ok := item.(string)
		if !ok {
			return nil, e.Errorf("%s must be %s, but item %d is %s; write it as in %s = %s", e.Key, want, i+1, kind(item), e.Key, example)
		}
		if err := e.checkPath(s); err != nil {
			return nil, err
		}
		list[i] = s
	}
	return list, nil
}

// Bool returns the value as a boolean, which may be in quotes.
func (e Entry) Bool() (bool, error) {
	switch v := e.Value().(type) {
	case bool:
		return v, nil
	case string:
		if b, err := strconv.ParseBool(v); err == nil {
			return b, nil
		}
	}
	return false, e.mismatch("true or false", "true")
}

// Int returns the value as an integer, which may be in quotes.
func (e Entry) Int() (int, error) {
	n, err := strconv.Atoi(e.numeral())
	if err != nil {
		return 0, e.mismatch("a whole number", "5")
	}
	return n, nil
}

// Duration returns the value as [ParseDuration] reads it.
func (e Entry) Duration() (time.Duration, error) {
	d, ok := ParseDuration(e.numeral())
	if !ok || d < 0 {
		return 0, e.Errorf(`%s must be a duration or whole seconds, and not negative; write it as in %[1]s = "30s" or %[1]s = 30`, e.Key)
	}
	return d, nil
}

// ParseDuration reads one of Go's durations, such as "1m30s", or whole seconds.
// Seconds beyond the range of a duration, some 292 years, read as its end.
func ParseDuration(text string) (time.Duration, bool) {
	const most = math.MaxInt64 / int64(time.Second)
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return time.Duration(min(max(n, -most), most)) * time.Second, true
	}
	d, err := time.ParseDuration(text)
	return d, err == nil
}

// numeral returns an integer or a string as text, and "" for anything else.
func (e Entry) numeral() string {
	switch v := e.Value().(type) {
	case int64:
		return strconv.FormatInt(v, 10)
	case string:
		return strings.TrimSpace(v)
	}
	return ""
}

func (e Entry) checkPath(s string) error {
	if escapedPath.MatchString(s) {
		return e.Errorf("a backslash in %s was read as an escape; %s", e.Key, backslashFix)
	}
	return nil
}

func (e Entry) mismatch(want, example string) error {
	return e.Errorf("%s must be %s, not %s; write it as in %[1]s = %[4]s", e.Key, want, kind(e.Value()), example)
}

func kind(v any) string {
	switch v.(type) {
	case string:
		return "text"
	case int64:
		return "a number"
	case float64:
		return "a decimal number"
	case bool:
		return "a boolean"
	case time.Time:
		return "a date or time"
	case map[string]any:
		return "a table"
	case []map[string]any:
		return "a list of tables"
	}
	return "a list"
}
