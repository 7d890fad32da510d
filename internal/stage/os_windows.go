package stage

import (
	"io/fs"
	"os"
)

// Windows has no uids, cannot rename a file that is held open, and cannot sync a folder.

// NoFollow is for an open that must not follow a symlink.
const NoFollow = 0

func owner(fs.FileInfo) (uid, gid int) { return os.Geteuid(), os.Getegid() }

func chown(*os.File, Attrs) error { return nil }

func foreign(Attrs) bool { return false }

func writable(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o200 != 0
}

func hold(string) *os.File { return nil }

func descriptorLimit() int64 { return 0 }

func inUse(string) bool { return false }

func tryLock(*os.File) bool { return true }

func syncDir(string) error { return nil }

func syncFile(path string) error {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if os.IsPermission(err) {
		return nil // only a writable file can be flushed
	}
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}
