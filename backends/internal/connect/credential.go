package connect

import (
	"errors"
	"fmt"
	"strings"

	"github.com/confd/confd/internal/textfile"
)

// ErrCredential marks a fault in a credential's file, which no other node would mend.
var ErrCredential = errors.New("cannot read the credential")

// Credential is a password or token, given as text or in a file. File beats Text.
type Credential struct {
	Text, File string
	// Flag names the flag that gives File.
	Flag string
}

// Given reports whether there is a credential at all.
func (c Credential) Given() bool { return c.Text != "" || c.File != "" }

// Read returns the credential as it is now. Call it for each login, so that a replaced
// file takes effect. An empty file is an error: it must not mean "log in as nobody".
func (c Credential) Read() (string, error) {
	if c.File == "" {
		return c.Text, nil
	}
	data, err := textfile.Read(c.File)
	if err != nil {
		return "", fmt.Errorf("%w: %w; check %s", ErrCredential, err, c.Flag)
	}
	text := strings.TrimSpace(string(data))
	if text == "" {
		return "", fmt.Errorf("%w: %s is empty; check %s", ErrCredential, c.File, c.Flag)
	}
	return text, nil
}
