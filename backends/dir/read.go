package dir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/dirwatch"
	"github.com/confd/confd/internal/keypath"
)

const (
	maxFileSize   = 64 << 20
	maxPrefixSize = 256 << 20
)

var errTooLarge = errors.New("the file is larger than the limit of 64 MiB")

// item is a file with its content, or with the reason why there is none.
type item struct {
	dirwatch.File
	content []byte
	err     error
}

// readAll reads the files that win under the prefixes. Failed has the prefixes that are too large to read.
func readAll(l dirwatch.Listing, prefixes []string) (items []item, failed map[string]error, err error) {
	for _, fault := range l.Faults {
		if fault.Name == "" {
			return nil, nil, explain(fault.File, fault.Err)
		}
	}
	winners := map[string]dirwatch.File{}
	for _, f := range l.Files {
		if f.Name == "" {
			return nil, nil, fmt.Errorf("%s is not a directory; give -dir the directory that holds it", f.Path)
		}
		winners[f.Name] = f
	}
	failed = map[string]error{}
	for _, prefix := range prefixes {
		var size int64
		for key, f := range winners {
			if keypath.Within(key, prefix) && f.Info.Size() <= maxFileSize {
				size += f.Info.Size()
			}
		}
		if size > maxPrefixSize {
			failed[prefix] = fmt.Errorf("the files under %s exceed the limit of 256 MiB; narrow the resource's keys", prefix)
		}
	}
	for _, f := range l.Files {
		needed := slices.ContainsFunc(prefixes, func(prefix string) bool { return failed[prefix] == nil && keypath.Within(f.Name, prefix) })
		if needed && winners[f.Name].Root == f.Root {
			content, err := readFile(f)
			items = append(items, item{f, content, err})
		}
	}
	return items, failed, nil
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
	content, err := io.ReadAll(io.LimitReader(in, maxFileSize+1))
	if len(content) > maxFileSize {
		return nil, errTooLarge
	}
	return content, err
}

func explain(f dirwatch.File, err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	fix := "fix or remove it, or leave it out of keys"
	switch {
	case errors.Is(err, fs.ErrPermission):
		return backends.Mark(backends.ErrRefused, fmt.Errorf("%s: %w; let confd's user read it", f.Path, err))
	case f.Name == "":
		fix = "create or mount the directory, or correct -dir"
	case errors.Is(err, fs.ErrNotExist):
		fix = "fix or remove the symlink"
	}
	return fmt.Errorf("%s: %w; %s", f.Path, err, fix)
}
