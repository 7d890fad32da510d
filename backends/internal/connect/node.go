package connect

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"
)

// Split returns the addresses in lists, which commas or spaces part.
func Split(lists ...string) []string {
	return strings.FieldsFunc(strings.Join(lists, ","), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

// Shown returns an address for a message, without its query, which may hold a token.
func Shown(address string) string {
	if before, _, found := strings.Cut(address, "?"); found {
		return before + "?…"
	}
	return address
}

// HTTPS reports whether the value of -scheme asks for TLS.
func HTTPS(scheme string) (bool, error) {
	lower := strings.ToLower(cmp.Or(scheme, "http"))
	if lower != "http" && lower != "https" {
		return false, fmt.Errorf("-scheme is %q; use http or https", scheme)
	}
	return lower == "https", nil
}
