package stage

import (
	"io/fs"
	"sync"
	"sync/atomic"
)

var (
	// living has the paths of this process's staged files.
	living sync.Map
	// guarded counts the staged files that hold a lock, each through a descriptor.
	guarded     atomic.Int64
	mostGuarded = sync.OnceValue(func() int64 { return descriptorLimit() / 4 })
)

// guard tells another run's Recover that f is in use, while descriptors are to spare.
// Without that, a run that starts now may remove the file, which fails its Install.
func (f *File) guard(mode fs.FileMode) {
	// A file that its owner may not read can be synced only through this descriptor.
	if guarded.Load() >= mostGuarded() && mode&0o400 != 0 {
		return
	}
	if f.held = hold(f.Path); f.held != nil {
		guarded.Add(1)
	}
}

func (f *File) unguard() {
	if f.held != nil {
		f.held.Close()
		f.held = nil
		guarded.Add(-1)
	}
}

// abandoned reports whether no living run needs the staged file at path.
func abandoned(path string) bool {
	_, ours := living.Load(path)
	return !ours && !inUse(path)
}
