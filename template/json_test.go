package template

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
)

func FuzzJSONAgreesWithEncodingJSON(f *testing.F) {
	for _, seed := range []string{
		"", " ", "null", `{"a":[1,-0.5e3,true,false,null,{},[]],"a":"\ud83d\u00e9"} `, "\"\xff\"", "[1,]", "[1", `{"a"}`, "{1:2}", "1 2", "]",
		strings.Repeat("[", 10_001) + strings.Repeat("]", 10_001),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		idle := &Template{run: &run{ctx: t.Context()}}
		got, err := idle.decodeJSON(s, func(n json.Number) any { return n })
		var want any
		decoder := json.NewDecoder(strings.NewReader(s))
		decoder.UseNumber()
		valid := json.Valid([]byte(s)) && decoder.Decode(&want) == nil
		if valid != (err == nil) || !reflect.DeepEqual(got, want) {
			t.Errorf("%.80q: got %v, %v, want %v", s, got, err, want)
		}
	})
}
