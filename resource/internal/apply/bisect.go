package apply

import (
	"math/bits"
	"slices"
	"time"
)

// budget bounds a bisect, once it has had the tries for a few bad changes, and the search after it.
const budget = 10 * time.Second

// bisect finds as many changes as can be live together, by trying sets of them.
type bisect struct {
	changes []*Change
	// try reports whether exactly these changes pass.
	try func(set []bool) bool
	// stop ends the work early.
	stop     func() bool
	now      func() time.Time
	thorough bool

	// units has, for each change, those that it is only tried with, and itself.
	units [][]int
	live  []bool
	tried map[string]bool
	began time.Time
	// cutShort says that the budget ran out.
	cutShort bool
}

// run leaves in live the changes that pass together, and reports whether any set passed, be it
// the empty one. The first fresh changes are new; the others have been rejected before.
//
// One bad change among n takes O(log n) tries. The search that follows is for two rare
// cases: changes that pass only together, and a set that was broken to begin with,
// which only the right change mends.
func (b *bisect) run(fresh int) (sound bool) {
	b.live, b.tried, b.began = make([]bool, len(b.changes)), map[string]bool{}, b.now()
	b.units = make([][]int, len(b.changes))
	for _, unit := range Units(b.changes) {
		for _, i := range unit {
			b.units[i] = unit
		}
	}
	if b.admit(b.rest(len(b.live))) {
		return true
	}
	sound = b.stop() || b.passes(b.live)
	var deadline time.Time
	for {
		if sound {
			b.halve(b.rest(fresh))
		}
		if fresh > 0 && len(b.rest(fresh)) == 0 {
			// The new changes must not wait for a search among the old.
			b.admit(b.rest(len(b.live)))
			return sound
		}
		if deadline.IsZero() {
			deadline = b.now().Add(budget)
		}
		if !b.search(b.rest(len(b.live)), deadline) {
			return sound
		}
		sound = true
	}
}

func (b *bisect) spent() bool {
	b.cutShort = !b.thorough && len(b.tried) > 4*bits.Len(uint(len(b.changes))) && b.now().Sub(b.began) > budget
	return b.cutShort
}

// stepsOut returns the steps that have a change outside set.
func (b *bisect) stepsOut(set []bool) map[int]bool {
	out := map[int]bool{}
	for i, c := range b.changes {
		out[c.Step] = out[c.Step] || !set[i]
	}
	return out
}

// rest returns those of the first n changes that are not live.
func (b *bisect) rest(n int) (rest []int) {
	for i, live := range b.live[:n] {
		if !live {
			rest = append(rest, i)
		}
	}
	return rest
}

func (b *bisect) halve(changes []int) {
	if !b.spent() && !b.stop() && !b.admit(changes) && len(changes) > 1 {
		b.halve(changes[:len(changes)/2])
		b.halve(changes[len(changes)/2:])
	}
}

// search tries ever smaller runs of the changes, each alone and each left out, until one passes.
func (b *bisect) search(changes []int, deadline time.Time) bool {
	for size := len(changes); size > 0; size = (size + 1) / 2 {
		for at := 0; at < len(changes); at += size {
			end := min(at+size, len(changes))
			if b.now().After(deadline) || b.spent() || b.stop() {
				return false
			}
			if b.admit(b.withNeeds(changes[at:end], changes)) || b.admit(slices.Concat(changes[:at], changes[end:])) {
				return true
			}
		}
		if size == 1 {
			break
		}
	}
	return false
}

// withNeeds returns run, with those of all that it may not go without.
func (b *bisect) withNeeds(run, all []int) []int {
	needed := map[int]bool{}
	for _, i := range run {
		for _, step := range b.changes[i].Needs {
			needed[step] = true
		}
	}
	return append(slices.DeleteFunc(slices.Clone(all), func(i int) bool { return !needed[b.changes[i].Step] }), run...)
}

// admit makes the changes live if they pass beside those that already are.
func (b *bisect) admit(wanted []int) bool {
	set := slices.Clone(b.live)
	var changes []int
	for _, first := range wanted {
		for _, i := range b.units[first] {
			if !set[i] {
				set[i], changes = true, append(changes, i)
			}
		}
	}
	out := b.stepsOut(set)
	for _, i := range changes {
		set[i] = !slices.ContainsFunc(b.changes[i].Needs, func(step int) bool { return out[step] })
	}
	if slices.Equal(set, b.live) || b.stop() || !b.passes(set) {
		return false
	}
	b.live = set
	return true
}

func (b *bisect) passes(set []bool) bool {
	key := make([]byte, (len(set)+7)/8)
	for i, in := range set {
		if in {
			key[i/8] |= 1 << (i % 8)
		}
	}
	passed, known := b.tried[string(key)]
	if !known {
		passed = b.try(set)
		b.tried[string(key)] = passed
	}
	return passed
}
