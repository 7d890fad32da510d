package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"
)

// trial tries sets of changes on disk, and remembers why they failed.
type trial struct {
	*transaction
	changes []*Change
	// blame has, for each change, the failure of the smallest set that it was new in, and blamed that set's size.
	blame  []error
	blamed []int
	// broken is a swap that failed, after which nothing on disk can be trusted.
	broken error
}

// verify leaves live the changes that keep pairs whole and pass verify_cmd, and takes the others out.
func (t *transaction) verify(ctx context.Context) {
	if !t.unverified {
		return
	}
	for t.keepPairs(); t.unverified; {
		before := len(t.live)
		t.runVerifyCmd(ctx)
		t.unverified = len(t.live) < before && t.keepPairs()
	}
}

func (t *transaction) runVerifyCmd(ctx context.Context) {
	if t.Policy.VerifyCmd == "" || len(t.live) == 0 || t.unsound {
		return
	}
	fresh := slices.DeleteFunc(slices.Clone(t.live), func(c *Change) bool { return c.Repeat })
	changes := append(fresh, slices.DeleteFunc(t.live, func(c *Change) bool { return !c.Repeat })...)
	v := &trial{transaction: t, changes: changes, blame: make([]error, len(changes)), blamed: make([]int, len(changes))}
	t.live = nil

	b := &bisect{changes: changes, now: t.Host.Now, thorough: t.Thorough}
	b.try = func(set []bool) bool { return v.try(ctx, set, b.live) }
	// A shutdown lets the first verify run, which is all that good files need.
	b.stop = func() bool { return v.broken != nil || len(b.tried) > 0 && ctx.Err() != nil }
	sound := b.run(len(fresh))
	if v.broken == nil {
		v.broken = v.place(b.live)
	}
	out := b.stepsOut(b.live)
	for i, c := range changes {
		blame := cmp.Or(v.blame[i], t.baseline)
		switch {
		case v.broken != nil:
			t.drop(c, Failed, fmt.Errorf("cannot swap files for verify_cmd: %w", v.broken))
		case b.live[i]:
			t.live = append(t.live, c)
		case undecided(blame):
			t.drop(c, Failed, blame)
		case slices.ContainsFunc(c.Needs, func(step int) bool { return out[step] }):
			t.drop(c, Blocked, nil)
		case ctx.Err() != nil:
			t.drop(c, Undone, nil)
		case !sound:
			t.drop(c, Held, blame)
		case b.cutShort && !c.Repeat && v.blamed[i] != 1:
			t.drop(c, Untried, blame)
		default:
			t.drop(c, Rejected, blame)
		}
	}
}

// try verifies the disk with exactly the changes in set. Those in live have passed before.
func (v *trial) try(ctx context.Context, set, live []bool) bool {
	if v.broken = v.place(set); v.broken != nil {
		return false
	}
	var dests []string
	var suspects []int
	for i, c := range v.changes {
		if set[i] {
			if dests = append(dests, c.Dests...); !live[i] {
				suspects = append(suspects, i)
			}
		}
	}
	err := v.Host.Verify(ctx, dests)
	if len(dests) == 0 {
		v.baseline = err
	}
	for _, i := range suspects {
		if err != nil && (v.blame[i] == nil || len(suspects) <= v.blamed[i]) {
			v.blame[i], v.blamed[i] = err, len(suspects)
		}
	}
	return err == nil
}

func (v *trial) place(set []bool) error {
	for i, c := range v.changes {
		move := v.Host.Restore
		if set[i] {
			move = v.Host.Install
		}
		if err := move(c); err != nil {
			return err
		}
	}
	return nil
}
