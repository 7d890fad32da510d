//go:build unix

package statedir

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// lockFile is made by each confd that uses a folder.
const lockFile = "lock"

// Owner returns the user whose confd uses the folder. That is the folder's owner, unless root
// has made it for others to write in, like a Kubernetes emptyDir.
func Owner(folder string) (uid, gid int, ok bool) {
	info, err := os.Stat(folder)
	if err != nil {
		return 0, 0, false
	}
	ids := info.Sys().(*syscall.Stat_t)
	if lock, err := os.Lstat(filepath.Join(folder, lockFile)); err == nil {
		if user := lock.Sys().(*syscall.Stat_t); user.Uid == 0 || info.Mode().Perm()&0o022 != 0 && ids.Uid == 0 {
			ids = user
		}
	}
	return int(ids.Uid), int(ids.Gid), true
}

// BecomeOwner makes a process of root's the folder's user for good, so that it leaves no file there
// which that user's confd cannot read, and follows none of that user's symlinks with root's rights.
func BecomeOwner(folder string) error {
	uid, gid, ok := Owner(folder)
	if !ok || uid == 0 || os.Geteuid() != 0 {
		return nil
	}
	groups := []int{gid}
	if info, err := os.Stat(folder); err == nil && info.Mode().Perm()&0o020 != 0 {
		groups = append(groups, int(info.Sys().(*syscall.Stat_t).Gid)) // it may be how the user gets in
	}
	if err := cmp.Or(syscall.Setgroups(groups), syscall.Setgid(gid), syscall.Setuid(uid)); err != nil {
		return fmt.Errorf("cannot become uid %d, whose state is in %s: %w; run the command as that user", uid, folder, err)
	}
	return nil
}

// isPrivate refuses what another user may have put at that name in a shared folder.
func isPrivate(dir string, uid int) bool {
	info, err := os.Lstat(dir)
	return err == nil && info.IsDir() && int(info.Sys().(*syscall.Stat_t).Uid) == uid && info.Mode().Perm()&0o077 == 0
}

func writable(dir string) bool { return unix.Access(dir, unix.W_OK) == nil }
