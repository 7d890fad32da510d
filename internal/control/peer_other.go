//go:build !linux && !darwin && !freebsd

package control

import "os"

// peerOf cannot ask the system, so the permissions of the socket and its folder alone decide.
func peerOf(uintptr) (uid int, err error) { return os.Geteuid(), nil }
