package redact

import (
	"slices"
	"strings"
	"unicode"
)

var (
	// sensitiveParts count anywhere in a name, and sensitiveWords only whole: "monkey" is no key.
	sensitiveParts = []string{"passw", "passphrase", "secret", "token", "credential", "apikey", "privatekey", "accesskey"}
	sensitiveWords = []string{"key", "keys", "pass", "pwd", "dsn"}
)

// Sensitive reports whether a key's name, or that of a folder above it, suggests a secret.
func Sensitive(key string) bool {
	lower := strings.ToLower(key)
	contained := func(part string) bool { return strings.Contains(lower, part) }
	if slices.ContainsFunc(sensitiveParts, contained) {
		return true
	}
	return slices.ContainsFunc(sensitiveWords, contained) &&
		slices.ContainsFunc(words(key), func(word string) bool { return slices.Contains(sensitiveWords, strings.ToLower(word)) })
}

// words splits a name at all but letters, and where a capital follows a small letter.
func words(name string) []string {
	var spaced strings.Builder
	var last rune
	for _, r := range name {
		if unicode.IsUpper(r) && unicode.IsLower(last) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(r)
		last = r
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) })
}
