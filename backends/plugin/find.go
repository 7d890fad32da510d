package plugin

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

const filePrefix = "confd-backend-"

// Found is a file that is named like a plugin.
type Found struct {
	Name, Path string
	// Err says why it cannot be used, without repeating Path.
	Err error
}

// Find returns the path of confd-backend-NAME: in dir, unless that is empty, and then in
// the absolute folders of PATH. The first file of that name counts, even if it is unusable.
// The error is [fs.ErrNotExist] only if there is none.
func Find(name, dir string) (path string, err error) {
	if err := checkName(name); err != nil {
		return "", err
	}
	file := filePrefix + name + fileSuffix()
	for i, folder := range folders(dir) {
		path := filepath.Join(folder, file)
		if _, err := os.Lstat(path); err != nil {
			if i == 0 && dir != "" && errors.Is(err, fs.ErrPermission) {
				return "", fmt.Errorf("cannot look in -plugin-dir: %w", err)
			}
			continue
		}
		if err := checkFile(path); err != nil {
			return "", fmt.Errorf("plugin %s: %w", path, err)
		}
		return path, nil
	}
	if dir == "" {
		return "", missing("there is no " + file + " on PATH")
	}
	return "", missing("there is no " + file + " in " + dir + " or on PATH")
}

type missing string

func (m missing) Error() string { return string(m) }
func (missing) Unwrap() error   { return fs.ErrNotExist }

// List returns every file that is named like a plugin, by name and then in the order of [Find].
// It runs none of them.
func List(dir string) []Found {
	var all []Found
	first := map[string]string{}
	for _, folder := range folders(dir) {
		entries, _ := os.ReadDir(folder) // PATH often names folders that are not there
		for _, entry := range entries {
			rest, ok := strings.CutPrefix(entry.Name(), filePrefix)
			if !ok {
				continue
			}
			name, suffixed := strings.CutSuffix(rest, fileSuffix())
			f := Found{Name: name, Path: filepath.Join(folder, entry.Name()), Err: checkName(name)}
			switch {
			case f.Err != nil:
			case !suffixed:
				f.Err = errors.New("its name does not end in " + fileSuffix())
			case first[name] != "":
				f.Err = errors.New("it is hidden by " + first[name])
			default:
				first[name], f.Err = f.Path, checkFile(f.Path)
			}
			all = append(all, f)
		}
	}
	slices.SortStableFunc(all, func(a, b Found) int { return strings.Compare(a.Name, b.Name) })
	return all
}

func fileSuffix() string {
	if runtime.GOOS == "windows" {
		return ".exe"
	}
	return ""
}

// folders lists where to look. A folder with two names, as /bin and /usr/bin, comes once.
func folders(dir string) []string {
	var list []string
	if abs, err := filepath.Abs(dir); dir != "" && err == nil {
		list = append(list, abs)
	}
	for _, folder := range filepath.SplitList(os.Getenv("PATH")) {
		info, err := os.Stat(folder)
		same := func(earlier string) bool {
			other, err := os.Stat(earlier)
			return err == nil && os.SameFile(info, other)
		}
		if filepath.IsAbs(folder) && err == nil && !slices.ContainsFunc(list, same) {
			list = append(list, folder)
		}
	}
	return list
}

func checkName(name string) error {
	odd := func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '-' && r != '_'
	}
	if name == "" || name[0] == '-' || strings.ContainsFunc(name, odd) {
		return fmt.Errorf("%q cannot name a plugin; use only letters, digits, - and _, with no path or extension", name)
	}
	return nil
}

func checkFile(path string) error {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return errors.New("it is a broken symlink; fix or remove it")
	case err != nil:
		return fmt.Errorf("it cannot be examined: %w", errors.Unwrap(err))
	case info.IsDir():
		return errors.New("it is a directory")
	case runtime.GOOS == "windows":
		return nil // its modes say nothing of who may run or write a file
	case !info.Mode().IsRegular():
		return errors.New("it is not a regular file")
	case info.Mode()&0o002 != 0:
		return errors.New("everyone can write to it; run chmod o-w on it")
	case info.Mode()&0o111 == 0:
		return errors.New("it is not executable; run chmod +x on it")
	}
	if _, err := exec.LookPath(path); err != nil {
		return errors.New("this user may not run it; check its mode, and that it is not on a noexec mount")
	}
	return nil
}
