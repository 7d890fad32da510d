package stage

import (
	"fmt"
	"io/fs"
	"os"
	"time"
)

// stampName is the extended attribute by which confd knows a file that it has written. It
// holds the size and time of the file, so it goes in with the content and no edit keeps it true.
const stampName = "user.confd.written"

func stampOf(info fs.FileInfo) []byte {
	return fmt.Appendf(nil, "1 %d %d", info.Size(), info.ModTime().UnixNano())
}

// stamp marks f as confd's, where the file system allows that.
func stamp(f *os.File) {
	if info, err := f.Stat(); err == nil {
		setXattr(f, stampName, stampOf(info))
	}
}

// Origin is where a file has come from.
type Origin struct {
	Modified time.Time
	// Stamped says that confd has written it, and nothing has changed it since.
	Stamped bool
}

// coarsest is how far the time of a file may be behind the clock.
const coarsest = 2 * time.Second

// NotBefore reports whether the file may have been modified at t or later.
func (o Origin) NotBefore(t time.Time) bool { return !o.Modified.Before(t.Add(-coarsest)) }

// OriginOf returns the origin of the file at path.
func OriginOf(path string) (Origin, error) {
	info, err := os.Stat(path)
	if err != nil {
		return Origin{}, err
	}
	return Origin{info.ModTime(), string(getXattr(path, stampName)) == string(stampOf(info))}, nil
}

// Restamp is for a staged file that a command may have rewritten.
func (f *File) Restamp() {
	if r, _, err := openRegular(f.Path); err == nil {
		stamp(r)
		r.Close()
	}
}
