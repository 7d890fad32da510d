package stage

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
)

// Attrs are the attributes of a file that a resource controls.
type Attrs struct {
	Mode     fs.FileMode
	UID, GID int
}

func attrsOf(info fs.FileInfo) Attrs {
	uid, gid := owner(info)
	return Attrs{info.Mode() & (fs.ModePerm | fs.ModeSetuid | fs.ModeSetgid | fs.ModeSticky), uid, gid}
}

// Dest is what a reader finds at a destination now.
type Dest struct {
	Exists bool
	Attrs
	// Same says that it holds the content it was compared with.
	Same bool
}

// Compare reads the file at path and compares it with content. A symlink that
// leads to no regular file counts as absent, since it is replaced anyway.
func Compare(path string, content []byte) (Dest, error) {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Dest{}, nil
	}
	if err != nil {
		return Dest{}, err
	}
	linked := info.Mode()&fs.ModeSymlink != 0
	if linked {
		info, err = os.Stat(path)
	}
	if err != nil || !info.Mode().IsRegular() {
		if linked {
			return Dest{}, nil
		}
		return Dest{}, fmt.Errorf("%s is a directory or a special file; dest must name a regular file", path)
	}
	d := Dest{Exists: true, Attrs: attrsOf(info)}
	if linked {
		d.Mode = d.Mode.Perm() // whoever made the link must not gain a setuid file by it
	}
	if info.Size() == int64(len(content)) {
		d.Same, err = holds(path, content)
	}
	return d, err
}

func holds(path string, content []byte) (bool, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return false, err
	}
	defer f.Close()
	buf := make([]byte, min(len(content)+1, 64<<10))
	for {
		n, err := f.Read(buf)
		if !bytes.HasPrefix(content, buf[:n]) {
			return false, nil
		}
		content = content[n:]
		if errors.Is(err, io.EOF) {
			return len(content) == 0, nil
		}
		if err != nil {
			return false, err
		}
	}
}

// Absent reports whether there is nothing at path.
func Absent(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// Sum returns the checksum by which the stored formats know a file's content.
func Sum(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }
