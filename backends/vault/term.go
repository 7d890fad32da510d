package vault

import "time"

// term is the lifetime of a token or a lease. Its times are zero if it has no end.
type term struct {
	// full is the length that a renewal asks for.
	full      time.Duration
	due, ends time.Time
	renewable bool
}

// newTerm leaves the last third for retries, and for the service to take up a replacement.
func newTerm(start time.Time, seconds int, renewable bool) term {
	if seconds <= 0 {
		return term{}
	}
	length := time.Duration(seconds) * time.Second
	return term{full: length, due: start.Add(length / 3 * 2), ends: start.Add(length), renewable: renewable}
}

func (t term) isDue(now time.Time) bool { return !t.due.IsZero() && !now.Before(t.due) }

// extend notes a renewal. It reports false if the maximum lifetime is so near that a replacement is due.
func (t *term) extend(start time.Time, seconds int, renewable bool) bool {
	next := newTerm(start, seconds, renewable)
	if seconds <= 0 || next.full < t.full/2 {
		t.ends, t.renewable = start.Add(next.full), false
		return false
	}
	next.full = t.full
	*t = next
	return true
}

// earliest takes the zero time to mean never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
