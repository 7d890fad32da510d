package stage

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// The work files of a dest whose folder cannot be written go in a folder of confd's own. Its
// name is fixed, so that the next start finds them.
var private struct {
	sync.Mutex
	searched bool
	folders  []string // those that exist
}

// privateCandidates come in order of how long they last. A container with a read-only root has only the last.
func privateCandidates() (all []string) {
	state, _, _ := strings.Cut(os.Getenv("STATE_DIRECTORY"), ":")
	for _, parent := range []string{state, os.Getenv("TMPDIR"), "/var/tmp", os.TempDir(), "/dev/shm"} {
		if dir := filepath.Join(parent, fmt.Sprintf("confd-%d", os.Geteuid())); filepath.IsAbs(parent) && !slices.Contains(all, dir) {
			all = append(all, dir)
		}
	}
	return all
}

// isPrivate refuses what another user may have put at that name in a shared folder.
func isPrivate(dir string) bool {
	info, err := os.Lstat(dir)
	return err == nil && info.IsDir() && attrsOf(info).UID == os.Geteuid() && info.Mode().Perm()&0o077 == 0
}

func privateFolders() []string {
	private.Lock()
	defer private.Unlock()
	if !private.searched {
		private.searched = true
		private.folders = slices.DeleteFunc(privateCandidates(), func(dir string) bool { return !isPrivate(dir) })
	}
	return slices.Clip(private.folders)
}

func privateStem(folder, dest string) string {
	sum := sha256.Sum256([]byte(dest))
	return stem(filepath.Join(folder, fmt.Sprintf("%x-%s", sum[:8], filepath.Base(dest))))
}

// stems returns every stem that the work files of dest may have.
func stems(dest string) []string {
	all := []string{stem(dest)}
	for _, folder := range privateFolders() {
		all = append(all, privateStem(folder, dest))
	}
	return all
}

// findWork returns the path of dest's work file whose name ends so, or "" if there is none.
func findWork(dest, end string) string {
	for _, stem := range stems(dest) {
		if _, err := os.Lstat(stem + end); err == nil {
			return stem + end
		}
	}
	return ""
}

func unwritable(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS)
}

// createPrivate makes the work file of dest whose name ends so, in the first private folder that takes it.
func createPrivate(dest, end string) (w *os.File, stem string, err error) {
	for _, dir := range privateCandidates() {
		if _ = os.Mkdir(dir, 0o700); !isPrivate(dir) {
			continue
		}
		stem = privateStem(dir, dest)
		if w, err = create(stem + end); unwritable(err) {
			continue
		}
		if known := privateFolders(); !slices.Contains(known, dir) {
			private.Lock()
			private.folders = append(private.folders, dir)
			private.Unlock()
		}
		return w, stem, err
	}
	return nil, "", fmt.Errorf("neither the directory of %s nor a temporary directory is writable; set TMPDIR to a writable directory", dest)
}
