package control

import (
	"cmp"
	"net"
)

// peer returns the user of the process at the other end, as the kernel knows it.
func peer(conn *net.UnixConn) (uid int, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return -1, err
	}
	failure := raw.Control(func(fd uintptr) { uid, err = peerOf(fd) })
	return uid, cmp.Or(failure, err)
}
