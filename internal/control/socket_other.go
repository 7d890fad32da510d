//go:build !linux

package control

import (
	"net"
	"os"
)

// address leaves a path that is too long to fail, upon which a daemon uses a temporary folder.
func address(path string) (addr string, release func(), err error) { return path, func() {}, nil }

// listenPrivately leaves a moment before the mode is set, which the check of the peer covers.
func listenPrivately(addr string) (net.Listener, error) {
	listener, err := net.Listen("unix", addr)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(addr, 0o600); err != nil {
		listener.Close()
		return nil, err
	}
	return listener, nil
}
