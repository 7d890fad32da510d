//go:build linux && minimal

package headstart

const startHeap = 3 << 19
