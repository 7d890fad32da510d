package dirwatch

import (
	"errors"

	"golang.org/x/sys/unix"
)

// openForWriting reports whether some process is known to have the file open for
// writing. The kernel then refuses a read lease; see fcntl(2). It answers only the
// file's owner, or a process with CAP_LEASE.
func openForWriting(path string) bool {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	var fs unix.Statfs_t
	if unix.Fstatfs(fd, &fs) != nil {
		return false
	}
	switch uint32(fs.Type) {
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC:
		return false // these also refuse a lease that their server has not granted
	}
	if _, err = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK); err == nil {
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_UNLCK) // closing would do, but a fork may share fd
	}
	return errors.Is(err, unix.EAGAIN)
}
