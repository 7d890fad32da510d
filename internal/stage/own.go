package stage

import (
	"fmt"
	"os"
	"path/filepath"
)

// WriteOwn replaces a file that is for confd's eyes alone. It is whole, and on disk when this returns.
func WriteOwn(path string, content []byte) error {
	Recover([]string{path}, func(error) {})
	f, err := writeAt(stem(path), path, content, Attrs{Mode: 0o600, UID: os.Geteuid(), GID: os.Getegid()})
	if err != nil {
		return err
	}
	defer f.Discard()
	if err := f.Install(); err != nil {
		return err
	}
	return syncDir(filepath.Dir(path))
}

// AppendOwn adds to such a file, which must exist.
func AppendOwn(path string, content []byte, sync bool) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|NoFollow, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	if _, err := f.Write(content); err != nil || !sync {
		return err
	}
	return f.Sync()
}

// Read reads a regular file, and follows no symlink.
func Read(path string) ([]byte, error) {
	content, _, err := readFile(path)
	return content, err
}

// ReadOwn reads a file of WriteOwn, unless another user may have written it.
func ReadOwn(path string) ([]byte, error) {
	content, attrs, err := readFile(path)
	if err == nil && attrs.UID != os.Geteuid() {
		return nil, fmt.Errorf("%s belongs to uid %d, not to confd's user", path, attrs.UID)
	}
	return content, err
}
