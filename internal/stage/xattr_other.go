//go:build !linux

package stage

import (
	"io/fs"
	"os"
)

// copyXattrs carries over SELinux labels and POSIX ACLs, which only Linux has.
func copyXattrs(string, *os.File, fs.FileMode) error { return nil }

func setXattr(*os.File, string, []byte) {}

func getXattr(string, string) []byte { return nil }
