package redact

import "testing"

func TestReplace(t *testing.T) {
	for _, c := range []struct{ value, secret, plain string }{
		{"", "", ""},
		{"hunter2", "REDACTED", "hunter2"},
		{"5432", "0", "5432"},
		{"true", "false", "true"},
		{`{"a": "x`, "REDACTED", `{"a": "x`},
		{"-----BEGIN EC PRIVATE KEY-----\nx\n", "REDACTED", "REDACTED"},
		{"pg://u:p@ss@db:1/x http://h:80/a@b", "REDACTED", "pg://u:REDACTED@db:1/x http://h:80/a@b"},
		{` {"u": "a", "n": 1.10, "l": [true, null, {}]} `, ` {"u": "REDACTED", "n": 0, "l": [false, null, {}]} `, ` {"u": "a", "n": 1.10, "l": [true, null, {}]} `},
		{`[{"token":{"a":["b",2]},"c":"d"},"e"]`, `[{"token":{"a":["REDACTED",0]},"c":"REDACTED"},"REDACTED"]`, `[{"token":{"a":["REDACTED",0]},"c":"d"},"e"]`},
		{`{"p\u0061ss":"a","pass":""}`, `{"p\u0061ss":"REDACTED","pass":""}`, `{"p\u0061ss":"REDACTED","pass":""}`},
		{`{"in":"{\"pwd\":\"a\"}"}`, `{"in":"{\"pwd\":\"REDACTED\"}"}`, `{"in":"{\"pwd\":\"REDACTED\"}"}`},
	} {
		if secret, plain := Replace(c.value, true), Replace(c.value, false); secret != c.secret || plain != c.plain {
			t.Errorf("%s\n got %s and %s\nwant %s and %s", c.value, secret, plain, c.secret, c.plain)
		}
	}
}
