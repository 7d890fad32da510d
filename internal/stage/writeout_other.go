//go:build !linux

package stage

import "os"

func startWriteOut(*os.File) {}
