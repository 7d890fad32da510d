package file

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/confd/confd/internal/dirwatch"
)

// readAll returns the content of each file, by its real path.
func (b *backend) readAll(ctx context.Context, listing dirwatch.Listing) (map[string][]byte, error) {
	if len(listing.Faults) > 0 {
		return nil, explainRead(listing.Faults[0].Path, listing.Faults[0].Err)
	}
	contents := map[string][]byte{}
	for _, f := range listing.Files {
		if _, done := contents[f.Real]; done {
			continue
		}
		var err error
		if f.Info.Mode().IsRegular() {
			contents[f.Real], err = readFile(f)
		} else {
			contents[f.Real], err = b.stream(f).read(ctx)
		}
		if err != nil {
			return nil, explainRead(f.Path, err)
		}
	}
	return contents, nil
}

func explainRead(path string, err error) error {
	var failure *fs.PathError
	if errors.As(err, &failure) {
		err = failure.Err
	}
	fix := "check -file"
	switch _, notLink := os.Readlink(path); {
	case errors.Is(err, errTooLarge):
		fix = "split it, or leave it out with -filter"
	case errors.Is(err, fs.ErrPermission):
		fix = "let confd's user read it, or leave it out with -filter"
	case notLink == nil:
		fix = "fix or remove the symlink"
	case strings.ContainsAny(path, "*?"):
		fix = "give -file the directory and -filter the pattern"
	case strings.Contains(path, ","):
		fix = "repeat -file for each path"
	case errors.Is(err, fs.ErrNotExist):
		fix = "create it, or correct -file"
	}
	return fmt.Errorf("%s: %w; %s", path, err, fix)
}

func mayBeFolder(path string) bool {
	info, err := os.Stat(path)
	return err != nil || info.IsDir()
}

func readFile(f dirwatch.File) ([]byte, error) {
	if f.Info.Size() > maxFileSize {
		return nil, errTooLarge
	}
	in, err := os.Open(f.Real)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	var content bytes.Buffer
	content.Grow(int(f.Info.Size()) + bytes.MinRead)
	err = fill(&content, in)
	return content.Bytes(), err
}

// fill adds the rest of in to content, up to the limit.
func fill(content *bytes.Buffer, in io.Reader) error {
	_, err := content.ReadFrom(io.LimitReader(in, int64(maxFileSize+1-content.Len())))
	if content.Len() > maxFileSize {
		return errTooLarge
	}
	return err
}
