//go:build linux && !minimal

package headstart

// startHeap is about what a run with a few small files allocates.
const startHeap = 3 << 20
