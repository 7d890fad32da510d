package stage

import (
	"os"

	"golang.org/x/sys/unix"
)

// startWriteOut has the disk work on f while other files are prepared or a check runs.
func startWriteOut(f *os.File) {
	_ = unix.SyncFileRange(int(f.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE) // without a wait, it leaves a failure for the sync to report
}
