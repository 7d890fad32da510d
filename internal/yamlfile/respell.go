package yamlfile

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

// spellings are refused by the parser, though each has one meaning. The pattern is
// matched at the start of the construct, if atContext, or else at the error.
var spellings = []struct {
	message   string
	atContext bool
	pattern   string
	with      string
}{
	// Valid in YAML 1.2.
	{"incompatible YAML document", false, `^%YAML[ \t]+1\.\d+`, "%YAML 1.1"},
	{"unknown directive name", true, `^%`, "#"},
	// Not valid, but the original confd reads them.
	{"comment without preceding whitespace", false, `^#`, " #"},
	{"unknown escape character", false, `^\\'`, "'"},
	{"cannot start any token", false, `^-([,\]}])`, "'-'$1"},
}

// maxReread keeps the time linear, since the parser starts over after each change.
const maxReread = 8 << 20

// respeller rewrites those spellings where the parser finds them, as only it can tell them from quoted text.
type respeller struct {
	text   []byte
	reread int
}

// respell reports whether it has removed the cause of err from r.text.
func (r *respeller) respell(err error) bool {
	failure, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return false
	}
	for _, s := range spellings {
		if !strings.Contains(failure.Message, s.message) {
			continue
		}
		mark := failure.Mark
		if s.atContext {
			mark = failure.ContextMark
		}
		at, pattern := offsetOf(r.text, mark), regexp.MustCompile(s.pattern)
		match := pattern.FindSubmatchIndex(r.text[at:])
		// Copying text costs far less than parsing it.
		if r.reread += at + len(r.text)/32; match == nil || r.reread > maxReread {
			return false
		}
		r.text = slices.Concat(r.text[:at], pattern.Expand(nil, []byte(s.with), r.text[at:], match), r.text[at+match[1]:])
		return true
	}
	return false
}

// offsetOf turns the parser's count of characters into one of bytes.
func offsetOf(text []byte, mark yaml.Mark) (offset int) {
	for range mark.Index {
		_, size := utf8.DecodeRune(text[offset:])
		offset += size
	}
	return offset
}
