//go:build !linux

package child

import "runtime"

// sizeLimits returns the bytes that one variable may take, and all with the arguments.
// 256 KiB is the lowest ARG_MAX of macOS and the BSDs.
func sizeLimits() (each, all int) {
	if runtime.GOOS == "windows" {
		return 32 << 10, 6 << 20
	}
	return 256 << 10, 256 << 10
}
