// Package credential reads a password or token that is given as text or in a file.
package credential

import (
	"fmt"
	"strings"

	"github.com/confd/confd/internal/textfile"
)

// Source is where a credential comes from. File beats Text.
type Source struct {
	Text, File string
	// Flag names the flag that gives File.
	Flag string
}

// Given reports whether there is a credential at all.
func (s Source) Given() bool { return s.Text != "" || s.File != "" }

// Read returns the credential as it is now. Call it for each login, so that a replaced
// file takes effect. An empty file is an error: it must not mean "log in as nobody".
func (s Source) Read() (string, error) {
	if s.File == "" {
		return s.Text, nil
	}
	data, err := textfile.Read(s.File)
	if err != nil {
		return "", fmt.Errorf("cannot read the credential: %w; check %s", err, s.Flag)
	}
	text := strings.TrimSpace(string(data))
	if text == "" {
		return "", fmt.Errorf("%s is empty; check %s", s.File, s.Flag)
	}
	return text, nil
}
