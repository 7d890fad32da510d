//go:build darwin || freebsd

package control

import "golang.org/x/sys/unix"

func peerOf(fd uintptr) (uid int, err error) {
	ids, err := unix.GetsockoptXucred(int(fd), unix.SOL_LOCAL, unix.LOCAL_PEERCRED)
	if err != nil {
		return -1, err
	}
	return int(ids.Uid), nil
}
