package stage

import (
	"io/fs"
	"sync"
	"sync/atomic"
)

var (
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

// Unlock gives up the guard of the staged file, for callers that stage very many.
func (f *File) Unlock() {
	if f.held != nil {
		f.held.Close()
		f.held = nil
		guarded.Add(-1)
	}
}
