package certs

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/stage"
)

const version, suffix = 1, ".json"

// folder keeps each reply in a file of its own, named by its request. The empty one keeps nothing.
type folder string

type stored struct {
	Version int `json:"version"`
	backends.Certificate
	Renews time.Time `json:"renews"`
}

func (f folder) path(id string) string { return filepath.Join(string(f), id+suffix) }

// read returns nil if there is none.
func (f folder) read(id string) (*Cert, error) {
	if f == "" {
		return nil, nil
	}
	content, err := stage.ReadOwn(f.path(id))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	// The errors of the decoders may quote the key.
	var s stored
	if json.Unmarshal(content, &s) != nil {
		return nil, fmt.Errorf("%s is damaged", f.path(id))
	}
	if s.Version != version {
		return nil, fmt.Errorf("%s is from another version of confd", f.path(id))
	}
	cert, _, err := parse(s.Certificate)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged", f.path(id))
	}
	cert.renews = s.Renews
	return cert, nil
}

func (f folder) write(id string, c *Cert) error {
	if f == "" {
		return errors.New("there is no state directory")
	}
	content, err := json.Marshal(stored{version, c.Certificate, c.renews})
	if err == nil {
		err = os.MkdirAll(string(f), 0o700)
	}
	if err == nil {
		err = stage.WriteOwn(f.path(id), content)
	}
	return err
}

// sweep removes the keys of certificates that have expired.
func (f folder) sweep(now time.Time) {
	files, _ := os.ReadDir(string(f)) // a folder that is missing has none
	for _, file := range files {
		id := strings.TrimSuffix(file.Name(), suffix)
		if c, _ := f.read(id); c != nil && !c.valid(now) {
			_ = os.Remove(f.path(id)) // the next sweep tries again
		}
	}
}
