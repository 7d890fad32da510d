package headstart

import (
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"unsafe"
)

// newest is large enough to get pages of its own, at the end of the heap.
var newest []byte

func init() {
	if runtime.GOMAXPROCS(0) == 1 {
		return
	}
	newest = make([]byte, 64<<10)
	go func() {
		mapHeap(uintptr(unsafe.Pointer(&newest[0]))) // first, since each page is wanted sooner
		startSignalThreads()
	}()
}

// startSignalThreads spares the first real Notify the wait for the runtime's two threads.
func startSignalThreads() {
	c := make(chan os.Signal, 1)
	signal.Notify(c, syscall.SIGWINCH)
	signal.Stop(c)
}

// mapHeap has the kernel supply the next pages of the heap, which would otherwise fault one by
// one. That changes no byte. It fails before Linux 5.14, and for pages that the runtime has yet to map.
func mapHeap(start uintptr) {
	const populateWrite, step = 23, 256 << 10 // in steps, since the runtime's own mmap must wait for each
	for at, waits := start, 50; at < start+startHeap && waits > 0; {
		if _, _, errno := syscall.Syscall(syscall.SYS_MADVISE, at, step, populateWrite); errno == 0 {
			at += step
		} else {
			_ = syscall.Nanosleep(&syscall.Timespec{Nsec: 50_000}, nil) // time.Sleep would round up to a millisecond
			waits--
		}
	}
}
