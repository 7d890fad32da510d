//go:build linux && minimal

package headstart

const startHeap = 1 << 20
