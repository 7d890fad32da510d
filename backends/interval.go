package backends

import "time"

// DefaultInterval is the time between whole reads, as in the original confd.
const DefaultInterval = 10 * time.Minute

// IntervalOrDefault returns d, unless it would have the store read without pause.
func IntervalOrDefault(d time.Duration) time.Duration {
	if d <= 0 {
		return DefaultInterval
	}
	return d
}
