package dir

import (
	"bytes"
	"unicode"
	"unicode/utf8"

	"github.com/confd/confd/internal/textfile"
)

// valueOf returns one line of text without its line end and byte-order mark, and any other
// content as it is. Doubtful says that it may be such a line in another encoding.
func valueOf(content []byte) (value string, doubtful bool) {
	text, err := textfile.Decode(content)
	if err != nil {
		return string(content), false
	}
	line, ended := bytes.CutSuffix(text, []byte("\n"))
	line = bytes.TrimSuffix(line, []byte("\r"))
	switch {
	case bytes.ContainsFunc(line, func(r rune) bool { return r != '\t' && unicode.IsControl(r) }):
		return string(content), false
	case utf8.Valid(content):
		return string(line), false
	case ended && utf8.Valid(line) && !bytes.ContainsRune(line, utf8.RuneError):
		// UTF-16, as PowerShell writes it. Random bytes may start with its mark, but hardly end with its line end too.
		return string(line), false
	}
	return string(content), ended
}
