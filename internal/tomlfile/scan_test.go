package tomlfile

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestDepthIsLimited(t *testing.T) {
	for _, deep := range []string{"a = " + strings.Repeat("[", 1e6), "a = " + strings.Repeat("{a=", 1e5), strings.Repeat(`"a".`, 1e5) + "a = 1"} {
		if _, err := Parse("f", []byte("\n"+deep)); !regexp.MustCompile(`^f:2:\d+: the file nests deeper than the limit of 100`).MatchString(fmt.Sprint(err)) {
			t.Errorf("%.12q: got %v", deep, err)
		}
	}
	wide := "a = [" + strings.Repeat("[1.5], '[[', # [[\n", 200) + "]\n" + strings.Repeat("[[b.c]]\nd.e = 1\n", 200)
	if _, err := Parse("f", []byte(wide)); err != nil {
		t.Error(err)
	}
}

func TestExpandLeavesTheOriginal(t *testing.T) {
	table, err := Parse("f", []byte("a = ['${N}', 1]\nb = '${N}'"))
	if err != nil {
		t.Fatal(err)
	}
	lookup := func(string) (string, bool) { return "7", true }
	list, _ := table.Entries()[0].Expand(lookup)
	number, _ := table.Entries()[1].Expand(lookup)
	n, err := number.Int()
	if got := fmt.Sprint(list.Value(), table.Entries()[0].Value(), n, number.Line(), err); got != "[7 1] [${N} 1] 7 2 <nil>" {
		t.Error(got)
	}
}

// sameShape reports whether typed is value with text in place of every other scalar.
func sameShape(value, typed any) bool {
	switch value := value.(type) {
	case string:
		return value == typed
	case map[string]any:
		other, ok := typed.(map[string]any)
		for name := range value {
			ok = ok && sameShape(value[name], other[name])
		}
		return ok && len(value) == len(other)
	case []map[string]any:
		return sameItems(value, typed)
	case []any:
		return sameItems(value, typed)
	}
	_, ok := typed.(string)
	return ok
}

func sameItems[T any](items []T, typed any) bool {
	other, ok := typed.([]T)
	return ok && slices.EqualFunc(items, other, func(a, b T) bool { return sameShape(a, b) })
}

func FuzzVerbatimAgreesWithTheParser(f *testing.F) {
	for _, seed := range []string{
		"1.2 = 1.10 # = 1\n[[t.3]]\na = [0o644, [1], {3 = 1e3, 4 = +inf}, '= 1', 1979-05-27 07:32:00Z]",
		"a = \"\"\"\n= 1 \\\"\"\" \\\n\"\"\"\"\nb = '''= 2'''''\nc = [ # ]\n true, \"\\\\\", 1,\n]\n[d]\ne = {\n f = 07:32, }",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		table, err := Parse("f", []byte(text))
		typed, typedErr := ParseVerbatim("f", []byte(text))
		if string(quote(text, looseInteger.MatchString)) != text {
			return // only the verbatim parser takes those
		}
		if fmt.Sprint(err) != fmt.Sprint(typedErr) {
			t.Fatalf("got %v, but verbatim %v", err, typedErr)
		}
		if err == nil && !slices.EqualFunc(table.Entries(), typed.Entries(), func(a, b Entry) bool { return a.Key == b.Key && sameShape(a.Value(), b.Value()) }) {
			t.Error("the two differ")
		}
	})
}
