package main

import (
	"os"
	"runtime"
	"runtime/debug"
)

// paceCollector sets how far the heap grows between collections, unless GOGC does. A daemon stays small.
// A run that soon exits puts off its first collection until 32 MB, which most never reach.
func paceCollector(exitsSoon bool) {
	switch {
	case os.Getenv("GOGC") != "":
	case exitsSoon:
		usual := debug.SetGCPercent(800)
		runtime.AddCleanup(new(*byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
	default:
		debug.SetGCPercent(50)
	}
}
