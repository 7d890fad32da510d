// Package heap fits the garbage collector to confd's life: a start that only allocates,
// and then either an exit or a long quiet. GOGC in the environment overrides it.
package heap

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"time"
)

const (
	// hurried is the collector's percentage until Settle: no collection in the first 32 MB.
	hurried = 800
	// frugal is its percentage afterwards. Go's own 100 keeps 3 MB more for 10,000 keys.
	frugal = 50
	// A heap of more than large bytes grows by only slack between collections, but by no less
	// than the tight percentage. Any more, and a large values file would pass a memory cap.
	large, slack, tight = 64 << 20, 32 << 20, 10
	// A daemon that has allocated burst bytes gives memory back once it has been quiet for a whole tick.
	burst, quiet = 2 << 20, 256 << 10
	tick         = 5 * time.Second
)

// Hurry puts collections off, for the start.
func Hurry() {
	if os.Getenv("GOGC") == "" {
		usual.Store(hurried)
		pace(struct{}{})
	}
}

// usual is the percentage for a heap that is not large.
var usual atomic.Int64

// pace sets the collector's percentage, now and after each collection.
func pace(struct{}) {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	if live := sample[0].Value.Uint64(); live > large {
		debug.SetGCPercent(int(max(tight, 100*slack/live)))
	} else {
		debug.SetGCPercent(int(usual.Load()))
	}
	runtime.AddCleanup(new(*byte), pace, struct{}{})
}

// Settle makes the collector frugal, for as long as a daemon runs. It returns when ctx ends.
func Settle(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	usual.Store(frugal)
	debug.SetGCPercent(frugal)
	var stats runtime.MemStats
	var atRelease, atTick uint64
	for ticks := time.Tick(tick); ; {
		runtime.ReadMemStats(&stats)
		now := stats.TotalAlloc
		if now-atRelease > burst && now-atTick < quiet {
			debug.FreeOSMemory()
			atRelease = now
		}
		atTick = now
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}
