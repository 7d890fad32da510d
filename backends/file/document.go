package file

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	slashed "path"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/confd/confd/internal/lazy"
	"github.com/confd/confd/internal/textfile"
)

// document is a parsed file. Once made, it is never changed.
type document struct {
	path    string
	sum     [sha256.Size]byte
	entries []entry // of equal keys the last wins
	// blank says that the file holds nothing but comments and space. "{}" is not blank.
	blank bool
	// warning is a sentence about the whole file, or "".
	warning string

	verbatim bool
	keyBytes int
}

// entry is a key and its value.
type entry struct {
	key string
	scalar
	line int
}

// maxKeyBytes stops a small file, deeply nested under long names, from filling memory.
const maxKeyBytes = 4 * maxFileSize

var opensObject = lazy.Regexp(`(?m)^\s*\{`)

func parse(path string, data []byte, verbatim bool) (*document, error) {
	d := &document{path: path, verbatim: verbatim}
	extension := strings.ToLower(filepath.Ext(path))
	if extension == ".toml" {
		return d, d.readTOML(data)
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return nil, d.errorf(1, "%w; save the file as UTF-8", err)
	}
	if at := notText(text); at >= 0 {
		return nil, d.errorf(lineAt(text, at), "the file is not UTF-8 text; save it as UTF-8, or leave it out with -filter")
	}
	if json.Valid(text) {
		return d, d.readJSON(text)
	}
	err = d.readYAML(text)
	// People also keep YAML in files named .json, which the original confd reads.
	if extension == ".json" && !d.blank {
		if err != nil && opensObject().Match(text) {
			return nil, d.explainJSON(text)
		}
		d.warning = fmt.Sprintf("Reading a .json file as YAML: %v", d.explainJSON(text))
	}
	return d, err
}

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

// spend counts a key against the limit, and reports whether there is room for it.
func (d *document) spend(key string) bool {
	d.keyBytes += len(key)
	return d.keyBytes <= maxKeyBytes
}

const tooManyKeyBytes = "the keys, spelled out, pass the limit of 256 MiB; nest less deeply, or use shorter names"

// join is path.Join for a clean key, without going over the whole key again for a plain name.
func join(key, name string) string {
	if key == "/" || name == "" || name[0] == '.' || strings.Contains(name, "/") {
		return slashed.Join(key, name)
	}
	return key + "/" + name
}
