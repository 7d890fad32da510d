// Package redact masks secrets in what a command has printed.
package redact

import (
	"encoding/base64"
	"encoding/json"
	"html"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	mask = "***"
	// stemLength is the length from which a secret is masked even inside a longer word.
	stemLength = 4
)

// Set is the secrets to mask. The zero value is empty.
type Set struct {
	all map[string]bool
	// lengths has those of the secrets that start with each stem.
	lengths map[string][]int
}

// Add adds a value in the forms in which a template may print it, and a parser quote it.
func (s *Set) Add(value string) {
	raw := value
	if value = strings.TrimSpace(value); value == "" {
		return
	}
	inJSON, _ := json.Marshal(value) // a string cannot fail
	quoted, inQuery := strconv.Quote(value), url.QueryEscape(value)
	for _, form := range []string{
		value, string(inJSON[1 : len(inJSON)-1]), quoted[1 : len(quoted)-1], strings.ReplaceAll(value, "'", "''"),
		html.EscapeString(value), inQuery, strings.ReplaceAll(inQuery, "+", "%20"),
	} {
		s.add(form)
	}
	s.add(base64.StdEncoding.EncodeToString([]byte(raw)))
	s.addBase64(value)
	if s.addFields(value, true) {
		return
	}
	// A parser quotes just the line or the word that it has stumbled over.
	for word := range strings.FieldsFuncSeq(value, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`;"'{}#`, r) }) {
		if len(word) >= stemLength {
			s.add(word)
		}
	}
}

// addBase64 also finds value inside an encoded text, such as USER:PASSWORD. It may start at any of
// three places in a group of bytes there, and the letters at its ends depend on its neighbours.
func (s *Set) addBase64(value string) {
	s.add(base64.StdEncoding.EncodeToString([]byte(value)))
	for shift := range 3 {
		text := base64.StdEncoding.EncodeToString(append(make([]byte, shift), value...))
		if from, to := (shift*8+5)/6, (shift+len(value))*8/6; to-from >= stemLength {
			s.add(text[from:to])
		}
	}
}

// AddFields adds the fields with sensitive names, if value is a JSON document.
func (s *Set) AddFields(value string) {
	if MayHaveFields(value) {
		s.addFields(value, false)
	}
}

// MayHaveFields is a quick test of whether AddFields could find any.
func MayHaveFields(value string) bool {
	return strings.HasPrefix(strings.TrimSpace(value), "{") && Sensitive(value)
}

func (s *Set) addFields(text string, all bool) (isDocument bool) {
	if !strings.ContainsAny(text[:1], "{[ \t\r\n") || !json.Valid([]byte(text)) {
		return false
	}
	var doc any
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	_ = decoder.Decode(&doc) // it is valid
	var walk func(any, bool)
	walk = func(node any, secret bool) {
		switch node := node.(type) {
		case map[string]any:
			for name, field := range node {
				walk(field, secret || Sensitive(name))
			}
		case []any:
			for _, item := range node {
				walk(item, secret)
			}
		case json.Number:
			walk(node.String(), secret)
		case string:
			if secret {
				s.Add(node)
			}
		}
	}
	walk(doc, all)
	return true
}

func (s *Set) add(text string) {
	if s.all == nil {
		s.all, s.lengths = map[string]bool{}, map[string][]int{}
	}
	if s.all[text] = true; len(text) >= stemLength && !slices.Contains(s.lengths[text[:stemLength]], len(text)) {
		s.lengths[text[:stemLength]] = append(s.lengths[text[:stemLength]], len(text))
	}
}

// Mask returns text with one mask for each run of secrets, so that those which overlap leave nothing over.
func Mask(text []byte, sets ...*Set) []byte {
	sets = slices.DeleteFunc(slices.Clone(sets), func(s *Set) bool { return len(s.all) == 0 })
	var out []byte
	hiddenTo := -1
	for at, c := range text {
		for _, s := range sets {
			if n := s.match(text, at); n > 0 {
				if at > hiddenTo {
					out = append(out, mask...)
				}
				hiddenTo = max(hiddenTo, at+n)
			}
		}
		if at >= hiddenTo {
			out = append(out, c)
		}
	}
	return out
}

// match returns the length of the longest secret at that place in text.
func (s *Set) match(text []byte, at int) (n int) {
	rest := text[at:]
	for _, length := range s.lengths[string(rest[:min(len(rest), stemLength)])] {
		if length <= len(rest) && s.all[string(rest[:length])] {
			n = max(n, length)
		}
	}
	if before, _ := utf8.DecodeLastRune(text[:at]); n > 0 || inWord(before) {
		return n
	}
	for end := min(len(rest), stemLength-1); end > 0; end-- {
		if after, _ := utf8.DecodeRune(rest[end:]); s.all[string(rest[:end])] && !inWord(after) {
			return end
		}
	}
	return 0
}

func inWord(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
