// Package textfile turns the bytes of a file, as editors save it, into UTF-8.
package textfile

import (
	"bytes"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode drops a byte-order mark and converts the UTF-16 that one announces.
// Without a mark the bytes pass through, for the parser to judge.
func Decode(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	// A tool may add a mark to text that has one. Parsers skip that one too, and then miscount offsets.
	return bytes.TrimLeft(text, "\ufeff"), err
}

// Read returns the text of the file at path, decoded as by [Decode].
func Read(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Decode(data)
}
