package template

import (
	"runtime"
	"runtime/metrics"
	"sync"
)

const (
	// maxMemory leaves room for a file of maxBytes, and is what a cap of 2 GB on the address space can bear.
	maxMemory = 320 << 20
	// lookEvery is how many bytes a render takes between looks at the heap. Most never get to the first.
	lookEvery = 32 << 20
	// itemSize is about what an item takes while a list is built, and entrySize what one takes in a map.
	itemSize, entrySize = 40, 120
)

var tooMuchMemory = fault{"the render needs more than the limit of 320 MiB of memory", runsAway}

// memory holds one render to maxMemory. The sum of what its functions have made says little, since a loop drops
// most of that, and only the collector knows what is still held. So a render fails when the heap
// has grown by the limit, and it has itself made enough to be the cause.
type memory struct {
	taken, atLook float64
}

// large is shared by the renders that have looked at the heap, so that several cannot each take the limit.
var large struct {
	sync.Mutex
	renders int
	before  float64 // the heap at the first look of the first of them
}

// take notes that the render is about to allocate some size bytes, and reports whether it may.
func (m *memory) take(size float64) bool {
	if size > maxMemory {
		return false
	}
	if m.taken += max(size, 0); m.taken-m.atLook < lookEvery {
		return true
	}
	large.Lock()
	defer large.Unlock()
	if m.atLook == 0 {
		if large.renders++; large.renders == 1 {
			runtime.GC()
			large.before = heapBytes()
		}
	}
	m.atLook = m.taken
	fits := func() bool {
		grown := heapBytes() + size - large.before
		return grown <= maxMemory || m.taken < grown/float64(2*large.renders)
	}
	if fits() {
		return true
	}
	runtime.GC()
	return fits()
}

func (m *memory) release() {
	if m.atLook > 0 {
		large.Lock()
		defer large.Unlock()
		large.renders--
	}
}

// heapBytes includes what has yet to be collected.
func heapBytes() float64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return float64(sample[0].Value.Uint64())
}
