package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
)

// versionLine describes the build from what the Go tool recorded in it.
func versionLine() string {
	version, commit := "devel", "unknown"
	if info, ok := debug.ReadBuildInfo(); ok {
		if v, tagged := strings.CutPrefix(info.Main.Version, "v"); tagged {
			version = v
		}
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				commit = fmt.Sprintf("%.7s", setting.Value)
			}
		}
	}
	return fmt.Sprintf("confd %s (Git SHA: %s, Go Version: %s)", version, commit, runtime.Version())
}
