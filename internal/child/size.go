package child

import (
	"fmt"
	"os"
	"slices"
	"strings"
)

const (
	// entryCost is a string's NUL and its pointer.
	entryCost = 1 + 8
	// pathRoom is left for the program's path, and that of its interpreter, which count too.
	pathRoom = 3 * 4096
)

// CheckSize returns an error if the system would refuse to start argv with those variables beside confd's own.
// To learn that from the start itself is too late, as the last run has ended by then.
func CheckSize(argv, variables []string) error {
	each, all := sizeLimits()
	for _, entry := range variables {
		if name, _, _ := strings.Cut(entry, "="); len(entry) >= each {
			return fmt.Errorf("%s exceeds the system's limit of %d KiB for one variable; write it to a file instead", name, each>>10)
		}
	}
	size := pathRoom
	for _, entry := range slices.Concat(argv, os.Environ(), variables) {
		size += len(entry) + entryCost
	}
	if size > all {
		return fmt.Errorf("the variables and arguments take %d KiB, more than the system's limit of %d KiB; name fewer keys, or write the large ones to files", (size+1023)>>10, all>>10)
	}
	return nil
}
