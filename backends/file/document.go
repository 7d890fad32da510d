package file

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/confd/confd/internal/textfile"
)

// document is a parsed file. Once made, it is never changed.
type document struct {
	path    string
	sum     [sha256.Size]byte
	entries []entry // of equal keys the last wins
	// blank says that the file holds nothing but comments and space. "{}" is not blank.
	blank bool
	// empty says that it holds not even a comment.
	empty bool
	// warning is a sentence about the whole file, or "".
	warning string

	verbatim         bool
	values, keyBytes int
}

// entry is a key and its value.
type entry struct {
	key, value string
	line       int32
	hint       hint
	marker     bool
}

// name returns the entry's name in the store, which ends in a slash only for a folder marker.
func (e *entry) name() string {
	switch {
	case e.marker:
		return strings.TrimSuffix(e.key, "/") + "/"
	case e.key == "/" && e.value == "":
		return "/."
	}
	return e.key
}

const (
	topIsList = `the top level is a list; put it under a name, as in "items:"`
	topIsText = `the top level is plain text; write "name: value", with a space after the colon, or leave the file out with -filter`
)

var opensObject = regexp.MustCompile(`(?m)^\s*\{`)

func parse(path string, data []byte, verbatim bool) (*document, error) {
	d := &document{path: path, verbatim: verbatim}
	text, err := textfile.Decode(data)
	if err != nil {
		return nil, d.errorf(1, "%w; save the file as UTF-8", err)
	}
	if len(bytes.TrimSpace(text)) == 0 {
		d.blank, d.empty = true, true
		return d, nil
	}
	d.values = len(text) / bytesPerValue
	if isTOML(path) {
		return d, d.readTOML(text)
	}
	if at := notText(text); at >= 0 {
		return nil, d.errorf(lineAt(text, at), "the file is not UTF-8 text; save it as UTF-8, or leave it out with -filter")
	}
	if isDotenv(path) {
		return d, d.readDotenv(text)
	}
	if json.Valid(text) {
		return d, d.readJSON(text)
	}
	err = d.readYAML(text)
	// People also keep YAML in files named .json, which the original confd reads.
	if strings.EqualFold(filepath.Ext(path), ".json") && !d.blank {
		if err != nil && opensObject.Match(text) {
			return nil, d.explainJSON(text)
		}
		d.warning = fmt.Sprintf("Reading a .json file as YAML: %v", d.explainJSON(text))
	}
	return d, err
}

func isTOML(path string) bool { return strings.EqualFold(filepath.Ext(path), ".toml") }

// notText returns the offset of the first byte that no UTF-8 text holds, or -1.
func notText(text []byte) int {
	if utf8.Valid(text) {
		return bytes.IndexByte(text, 0)
	}
	for at := 0; ; {
		r, size := utf8.DecodeRune(text[at:])
		if r == utf8.RuneError && size == 1 {
			return at
		}
		at += size
	}
}

func lineAt(text []byte, offset int) int { return 1 + bytes.Count(text[:offset], []byte("\n")) }

func (d *document) errorf(line int, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %w", d.path, line, fmt.Errorf(format, args...))
}

// checkName warns of what pasting, or joining files, leaves unseen in a name.
func (d *document) checkName(name string, line int) {
	switch {
	case d.warning != "":
	case strings.HasPrefix(name, "\u00a0"):
		d.warning = fmt.Sprintf("Line %d of %s is indented with no-break spaces, which become part of the key; use plain spaces", line, d.path)
	case strings.Trim(name, "\u00a0\u200b\u2060\ufeff") != name:
		d.warning = fmt.Sprintf("The name on line %d of %s starts or ends with an invisible character, which becomes part of the key; retype it", line, d.path)
	}
}
