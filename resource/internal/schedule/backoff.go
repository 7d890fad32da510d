package schedule

import "time"

// One back-off serves all that has no verdict.
const (
	firstRetry, firstReloadRetry = 500 * time.Millisecond, 200 * time.Millisecond
	// LongestRetry caps it.
	LongestRetry = 30 * time.Second
)

// backOff returns the wait after so many failures in a row.
func backOff(first time.Duration, failures int) time.Duration {
	return min(first<<min(max(failures-1, 0), 10), LongestRetry)
}

// failure is an error that is tried again after the back-off.
type failure struct {
	err      error
	failures int
	retryAt  time.Time
}

// fail notes err, and reports whether it is the last one over again.
func (f *failure) fail(s *State, g *group, err error) (again bool) {
	if again = sameError(f.err, err); !again {
		f.failures = 0
	}
	f.err = err
	f.retryLater(s, g)
	return again
}

func (f *failure) retryLater(s *State, g *group) {
	f.failures++
	f.retryAt = s.now.Add(backOff(firstRetry, f.failures))
	g.retryAt = earliest(g.retryAt, f.retryAt)
}

func sameError(a, b error) bool { return a != nil && b != nil && a.Error() == b.Error() }

// wakeRetries asks for all whose back-off is over.
func (s *State) wakeRetries(g *group) {
	if !g.appealAt.IsZero() && !g.appealAt.After(s.now) {
		g.appealAt = time.Time{}
		s.retryVerified(g)
	}
	if !g.forgiveAt.IsZero() && !g.forgiveAt.After(s.now) {
		s.forgiveRenewals(g)
	}
	if g.retryAt.IsZero() || g.retryAt.After(s.now) {
		return
	}
	g.retryAt = time.Time{}
	due := func(f *failure) bool {
		if f.retryAt.IsZero() || f.retryAt.After(s.now) {
			g.retryAt = earliest(g.retryAt, f.retryAt)
			return false
		}
		f.retryAt = time.Time{}
		return true
	}
	for _, st := range g.steps {
		if due(&st.failure) {
			st.ask(s, work{along: true})
		}
		for _, t := range st.sortedTroubled() {
			if due(&t.failure) {
				st.ask(s, work{targets: []*target{t}, along: true})
			}
		}
	}
}
