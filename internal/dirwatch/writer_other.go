//go:build !linux

package dirwatch

// openForWriting can be known only on Linux.
func openForWriting(string) bool { return false }
