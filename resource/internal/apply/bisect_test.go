package apply

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// Whichever changes are bad, a bisect keeps exactly the others, even if two of those pass only together.
func TestBisect(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		n := 3 + rng.IntN(40)
		order := rng.Perm(n)
		bad, paired := order[2:2+rng.IntN(min(n-1, 5))], rng.IntN(2) == 0
		if paired {
			bad = bad[:min(len(bad), 1)]
		}
		s := bisect{changes: slices.Repeat([]*Change{{}}, n), now: func() time.Time { return time.Time{} }, stop: func() bool { return false }, try: func(set []bool) bool {
			return !slices.ContainsFunc(bad, func(i int) bool { return set[i] }) && (!paired || set[order[0]] == set[order[1]])
		}}
		sound := s.run(n * rng.IntN(2))
		live := s.live
		for i := range n {
			if live[i] == slices.Contains(bad, i) || !sound {
				t.Fatalf("bad %v, pair %v (%t): live %v", bad, order[:2], paired, live)
			}
		}
	}
}
