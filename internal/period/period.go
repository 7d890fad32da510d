// Package period has the time between whole reads that the command and the library share.
package period

import "time"

// Default is that of the original confd.
const Default = 10 * time.Minute

// OrDefault returns d, unless it would have the store read without pause.
func OrDefault(d time.Duration) time.Duration {
	if d <= 0 {
		return Default
	}
	return d
}
