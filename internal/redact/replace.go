package redact

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Placeholder stands for a text that has been replaced.
const Placeholder = "REDACTED"

var (
	number = regexp.MustCompile(`^-?\d+(\.\d+)?$`)
	// urlPassword ends at the last @, since people leave that character unescaped in a password.
	urlPassword = regexp.MustCompile(`(://[^\s:/@]*:)[^\s/]+@`)
)

// Replace returns value without its secrets: all of it if it is one, and otherwise the JSON fields with
// sensitive names, private keys and the passwords in URLs. So that templates still render, a number
// becomes 0, a boolean false, and JSON keeps its names and its shape.
func Replace(value string, secret bool) string {
	switch trimmed := strings.TrimSpace(value); {
	case value == "":
		return value
	case (strings.HasPrefix(trimmed, "{") || strings.HasPrefix(trimmed, "[")) && json.Valid([]byte(value)):
		return replaceFields(value, secret)
	case secret && number.MatchString(value):
		return "0"
	case secret && (value == "true" || value == "false"):
		return "false"
	case secret, strings.Contains(value, "PRIVATE KEY"):
		return Placeholder
	case strings.Contains(value, "://"):
		return urlPassword.ReplaceAllString(value, "${1}"+Placeholder+"@")
	}
	return value
}

// replaceFields leaves all else in doc as it is spelled.
func replaceFields(doc string, all bool) string {
	decoder := jsontext.NewDecoder(strings.NewReader(doc), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	var out []byte
	// secret says of the document, and of each open list or object, whether the value at hand is one.
	secret, done := []bool{all}, 0
	for {
		kind := decoder.PeekKind()
		var raw []byte
		var err error
		if strings.ContainsRune("{}[]", rune(kind)) {
			_, err = decoder.ReadToken()
		} else {
			raw, err = decoder.ReadValue()
		}
		if err != nil {
			return Placeholder
		}
		depth, end := decoder.StackDepth(), int(decoder.InputOffset())
		if depth == 0 {
			return string(out) + doc[done:]
		}
		text := string(raw)
		if kind == '"' {
			_ = json.Unmarshal(raw, &text) // it is valid
		}
		var with string
		switch within, count := decoder.StackIndex(depth); {
		case kind == '{' || kind == '[':
			secret = append(secret, secret[depth-1])
		case kind == '}' || kind == ']':
			secret = secret[:depth+1]
		case within == '{' && count%2 == 1:
			secret[depth] = secret[depth-1] || Sensitive(text)
		case kind == '"':
			if replaced := Replace(text, secret[depth]); replaced != text {
				quoted, _ := json.Marshal(replaced) // a string cannot fail
				with = string(quoted)
			}
		case secret[depth] && kind == '0':
			with = "0"
		case secret[depth] && kind == 't':
			with = "false"
		}
		if with != "" {
			out, done = append(append(out, doc[done:end-len(raw)]...), with...), end
		}
	}
}
