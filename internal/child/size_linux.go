package child

import (
	"os"
	"syscall"
)

// sizeLimits returns the bytes that one variable may take, and all with the arguments, as execve(2) gives them.
func sizeLimits() (each, all int) {
	const least, most = 128 << 10, 6 << 20
	var stack syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_STACK, &stack) // which leaves the least
	return 32 * os.Getpagesize(), int(min(max(stack.Cur/4, least), most))
}
