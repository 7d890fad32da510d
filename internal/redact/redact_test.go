package redact

import "testing"

func TestSensitive(t *testing.T) {
	for key, want := range map[string]bool{
		"/db/password": true, "/DB_PASSWD": true, "/api/authToken": true, "/secrets/db": true, "/tls/key": true, "/tls.key": true,
		"/aws/apiKey": true, "/smtp_pass": true, "/monkey": false, "/keyboard": false, "/proxy_passthrough": false, "/db/host": false,
	} {
		if Sensitive(key) != want {
			t.Errorf("%s: want %t", key, want)
		}
	}
}

func TestMask(t *testing.T) {
	for _, c := range []struct{ secret, text, want string }{
		{"hunter2", `invalid "xhunter2x" in a.conf:3`, `invalid "x***x" in a.conf:3`},
		{"hunter2\n", "auth aHVudGVyMg==", "auth ***"},
		{"correct horse;battery", `unknown directive "battery"`, `unknown directive "***"`},
		{"-----BEGIN\nMIIEvQIBAD\nANBgkqhkiG\n", "line 2: ANBgkqhkiG", "line 2: ***"},
		{`p@ss"w/rd`, `p%40ss%22w%2Frd and "p@ss\"w/rd"`, `*** and "***"`},
		{`{"user":"shop","pin":123456}`, `user shop, pin 123456`, `user ***, pin ***`},
		{"hunter2\n", "auth aHVudGVyMgo=", "auth ***"},
		{"hunter2", "Basic YWI6aHVudGVyMg== YWJjOmh1bnRlcjI= YTpodW50ZXIy", "Basic YWI6*** YWJjOm***I= YTp***"},
		{`a<b"c'd`, `"a<b\"c'd" 'a<b"c''d' a&lt;b&#34;c&#39;d`, `"***" '***' ***`},
		{"pa ss/1", "db://u:pa%20ss%2F1@h", "db://u:***@h"},
		{"abab", "ababab!", "***!"},
		{"42", "pin 42 at line 142", "pin *** at line 142"},
		{" ", "a b", "a b"},
	} {
		var s Set
		s.Add(c.secret)
		if got := string(Mask([]byte(c.text), &s)); got != c.want {
			t.Errorf("%q in %q: got %q, want %q", c.secret, c.text, got, c.want)
		}
	}
	var s Set
	s.AddFields(`{"host":"db.internal","auth":{"password":"hunter2"}}`)
	if got := string(Mask([]byte("db.internal hunter2"), &s)); got != "db.internal ***" {
		t.Errorf("a document gave %q", got)
	}
}
