//go:build unix

package stage

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// NoFollow makes an open fail on a symlink, and not wait on a pipe.
const NoFollow = syscall.O_NOFOLLOW | syscall.O_NONBLOCK

func owner(info fs.FileInfo) (uid, gid int) {
	st := info.Sys().(*syscall.Stat_t)
	return int(st.Uid), int(st.Gid)
}

func chown(f *os.File, want Attrs) error {
	if info, err := f.Stat(); err == nil {
		if uid, gid := owner(info); uid == want.UID && gid == want.GID {
			return nil
		}
	}
	err := f.Chown(want.UID, want.GID)
	if err != nil {
		_ = f.Chown(-1, want.GID) // a member may still give it to the group
	}
	return err
}

// foreign reports whether only root can give a file that owner and group.
func foreign(a Attrs) bool {
	groups, _ := os.Getgroups() // without them, only the main group counts
	return os.Geteuid() > 0 && (a.UID != os.Geteuid() || a.GID != os.Getegid() && !slices.Contains(groups, a.GID))
}

// writable reports whether path is a regular file that confd's user may write, if need be after a chmod.
func writable(path string) bool {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	err = unix.Access(path, unix.W_OK)
	return err == nil || errors.Is(err, unix.EACCES) && attrsOf(info).UID == os.Geteuid()
}

// hold marks path as in use until the result is closed or the process dies. It is
// read-only, since a file that is open for writing cannot be run by a check.
func hold(path string) *os.File {
	f, _, err := openRegular(path)
	if err != nil {
		return nil
	}
	_ = syscall.Flock(int(f.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) // not every file system has locks
	return f
}

func descriptorLimit() int64 {
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // it fails only for an unknown resource
	return int64(min(limit.Cur, math.MaxInt32))
}

func inUse(path string) bool {
	f, _, err := openRegular(path)
	if err != nil {
		return false
	}
	defer f.Close()
	return !tryLock(f)
}

// tryLock succeeds on a file system that has no locks.
func tryLock(f *os.File) bool {
	return !errors.Is(syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}

func syncFile(path string) error {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	err = f.Sync()
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil // this file system has nothing to sync
	}
	return err
}

func syncDir(dir string) error {
	if err := syncFile(dir); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return nil // a folder may be writable without being readable
}
