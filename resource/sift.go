package resource

import (
	"slices"
	"time"
)

// searchBudget bounds the search for changes that pass only together.
const searchBudget = 10 * time.Second

// sieve finds as many of n changes as can be live together, by trying sets of them.
type sieve struct {
	// try reports whether exactly these changes pass.
	try func(set []bool) bool
	// needs lists, for each change, those that it may not go without.
	needs [][]int
	// stop ends the work early.
	stop func() bool

	live  []bool
	tried map[string]bool
}

// run returns the changes that pass together, and whether any set passed, be it the
// empty one. The first fresh changes are new; the others have been rejected before.
//
// One bad change among n takes O(log n) tries. The search that follows is for two rare
// cases: changes that pass only together, and a set that was broken to begin with,
// which only the right change mends.
func (s *sieve) run(fresh int) (live []bool, sound bool) {
	s.live, s.tried = make([]bool, len(s.needs)), map[string]bool{}
	if s.admit(s.rest(len(s.live))) {
		return s.live, true
	}
	sound = s.stop() || s.passes(s.live)
	var deadline time.Time
	for {
		if sound {
			s.bisect(s.rest(fresh))
		}
		if fresh > 0 && len(s.rest(fresh)) == 0 {
			// The new changes must not wait for a search among the old.
			s.admit(s.rest(len(s.live)))
			return s.live, sound
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(searchBudget)
		}
		if !s.search(s.rest(len(s.live)), deadline) {
			return s.live, sound
		}
		sound = true
	}
}

// rest returns those of the first n changes that are not live.
func (s *sieve) rest(n int) (rest []int) {
	for i, live := range s.live[:n] {
		if !live {
			rest = append(rest, i)
		}
	}
	return rest
}

func (s *sieve) bisect(changes []int) {
	if !s.admit(changes) && len(changes) > 1 {
		s.bisect(changes[:len(changes)/2])
		s.bisect(changes[len(changes)/2:])
	}
}

// search tries ever smaller runs of the changes, each alone and each left out, until one passes.
func (s *sieve) search(changes []int, deadline time.Time) bool {
	for size := len(changes); size > 0; size = (size + 1) / 2 {
		for at := 0; at < len(changes); at += size {
			end := min(at+size, len(changes))
			if time.Now().After(deadline) {
				return false
			}
			if s.admit(changes[at:end]) || s.admit(slices.Concat(changes[:at], changes[end:])) {
				return true
			}
		}
		if size == 1 {
			break
		}
	}
	return false
}

// admit makes the changes live if they pass beside those that already are.
func (s *sieve) admit(changes []int) bool {
	set := slices.Clone(s.live)
	for _, i := range changes {
		set[i] = true
	}
	for _, i := range changes {
		set[i] = !slices.ContainsFunc(s.needs[i], func(need int) bool { return !set[need] })
	}
	if slices.Equal(set, s.live) || s.stop() || !s.passes(set) {
		return false
	}
	s.live = set
	return true
}

func (s *sieve) passes(set []bool) bool {
	key := make([]byte, (len(set)+7)/8)
	for i, in := range set {
		if in {
			key[i/8] |= 1 << (i % 8)
		}
	}
	passed, known := s.tried[string(key)]
	if !known {
		passed = s.try(set)
		s.tried[string(key)] = passed
	}
	return passed
}
