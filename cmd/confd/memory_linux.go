package main

import (
	"fmt"
	"math"
	"os"
	"runtime/debug"

	"golang.org/x/sys/unix"
)

// fitAddressSpace tells the collector of a cap such as ulimit -v, which the runtime does not look at.
// It would let the heap double, and die with half of it unused.
func fitAddressSpace() {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_AS, &limit) != nil || limit.Cur > math.MaxInt64 || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	var pages int64
	statm, _ := os.ReadFile("/proc/self/statm")
	_, _ = fmt.Sscan(string(statm), &pages)
	// The runtime has already reserved over a gigabyte. A third of the rest is for the gaps between large values.
	if left := int64(limit.Cur) - pages*int64(os.Getpagesize()); left > 0 {
		debug.SetMemoryLimit(left / 3 * 2)
	}
}
