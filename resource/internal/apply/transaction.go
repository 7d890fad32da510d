package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

var errUnsound = errors.New("a file in its reload group could not be restored, so the service is not reloaded; confd will try to restore it again")

type transaction struct {
	Transaction
	// all has every change that was prepared, and live those that are in and have no verdict yet.
	all, live  []*Change
	results    []Result
	unverified bool
	// baseline is how verify_cmd failed without any change, if it has.
	baseline error
	// health is how the service stood before the first swap.
	health Health
	// unsound says that a file is in that should not be.
	unsound bool
}

func (t *transaction) takeResults() []Result {
	results := t.results
	t.results = nil
	return results
}

// drop takes c out again, and gives it its verdict.
func (t *transaction) drop(c *Change, verdict Verdict, cause error) {
	if err := t.Host.Restore(c); err != nil {
		t.unsound, verdict, cause = true, Failed, errors.Join(cause, fmt.Errorf("cannot restore the old file: %w", err))
	}
	t.results = append(t.results, Result{c, verdict, cause})
}

func (t *transaction) dropLive(verdict Verdict, cause error) {
	for _, c := range slices.Backward(t.live) {
		t.drop(c, verdict, cause)
	}
	t.live = nil
}

// swap puts the changes in. One that cannot go in fails by itself.
func (t *transaction) swap(ctx context.Context, changes []*Change) {
	for _, c := range changes {
		// A journal is undone from its first line on, so a dest must have only one change in at a time.
		if c.Replaces != nil && slices.Contains(t.live, c.Replaces) {
			t.live, t.unverified = slices.DeleteFunc(t.live, func(old *Change) bool { return old == c.Replaces }), true
			t.drop(c.Replaces, Undone, nil)
		}
	}
	changes = slices.DeleteFunc(slices.Clone(changes), func(c *Change) bool {
		if c.Suspect && !t.guarded() {
			t.results = append(t.results, Result{c, Failed, fmt.Errorf("this content was rejected before, and is not retried while the service is unhealthy: %w", t.health.Err)})
		}
		return c.Suspect && !t.guarded()
	})
	t.all = append(t.all, changes...)
	for i, err := range t.Host.Prepare(ctx, changes) {
		c := changes[i]
		if err == nil {
			err = t.Host.Install(c)
		}
		switch {
		case errors.Is(err, ErrInSync):
			t.results = append(t.results, Result{Change: c, Verdict: Unchanged})
		case err != nil:
			t.drop(c, Failed, fmt.Errorf("cannot install the new file: %w", err))
		default:
			t.live, t.unverified = append(t.live, c), true
			t.results = append(t.results, Result{Change: c, Verdict: Swapped})
		}
	}
}

// owed returns pending and the dests that have changed.
func (t *transaction) owed(pending []string) []string {
	dests := slices.Clone(pending)
	for _, c := range t.all {
		dests = append(dests, t.Host.Installed(c)...)
	}
	slices.Sort(dests)
	return slices.Compact(dests)
}

func (t *transaction) finish(ctx context.Context, order Order) Report {
	r := Report{Owed: t.owed(order.Pending)}
	changed := len(t.owed(nil)) > 0
	if changed && !t.unsound {
		t.Host.Announce(t.live)
	}
	switch {
	case t.unsound:
		t.dropLive(Failed, errUnsound)
	case changed && (t.guarded() || t.Policy.Rollback && t.Policy.Reloads()):
		t.reloadOrRollBack(ctx, &r)
	default:
		t.Host.Commit()
		if changed || order.Retry && ctx.Err() == nil {
			t.reload(ctx, &r, changed)
		}
		if !changed && order.Probe && ctx.Err() == nil {
			t.probe(ctx)
		}
	}
	if ctx.Err() == nil {
		r.Health = t.health
	}
	return t.end(order, r)
}

// reload has the service take what r owes. Files that have not just been verified are now.
func (t *transaction) reload(ctx context.Context, r *Report, verified bool) {
	if !t.Policy.Reloads() || len(r.Owed) == 0 {
		return
	}
	if r.Tried, r.Err = r.Owed, nil; !verified && t.Policy.VerifyCmd != "" {
		r.Err = t.Host.Verify(ctx, r.Owed)
	}
	if r.Err == nil {
		r.Owed, r.Err = t.Host.Reload(ctx, r.Owed)
	}
}

// reloadOrRollBack keeps the way back open until the service has taken the files, and is healthy with them if it was before.
func (t *transaction) reloadOrRollBack(ctx context.Context, r *Report) {
	all := r.Owed
	t.reload(ctx, r, true)
	refusal, verdict := r.Err, RolledBack
	if refusal == nil && t.guarded() {
		refusal, verdict = t.awaitHealth(ctx), Unhealthy
	}
	if refusal == nil {
		t.Host.Commit() // before the markers go, so that a crash leaves old files only with a reload owed
		return
	}
	// A health_cmd that hangs has given its verdict.
	if verdict == RolledBack && undecided(refusal) || errors.Is(refusal, context.Canceled) {
		verdict = Failed
	}
	first := len(t.results)
	r.Owed, t.health = all, Health{}
	if t.dropLive(verdict, refusal); t.unsound {
		r.Err = errUnsound
	} else {
		t.Host.Commit()
		t.reload(ctx, r, t.baseline == nil)
	}
	for i := first; i < len(t.results) && r.Err != nil; i++ {
		if t.results[i].Verdict == RolledBack {
			t.results[i].Verdict = Held
		}
	}
}

// undecided reports whether a command was ended before it could give a verdict.
func undecided(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)
}

// abort reloads nothing, since that would be half of a change. What cannot be taken back stays owed.
func (t *transaction) abort(order Order) Report {
	if t.Policy.Reversible() {
		t.dropLive(Undone, nil)
	}
	t.keepPairs()
	if !t.unsound {
		t.Host.Commit()
	}
	return t.end(order, Report{Owed: t.owed(order.Pending)})
}

// end accepts what is live, and removes the markers of all that r does not owe.
func (t *transaction) end(order Order, r Report) Report {
	for _, c := range t.live {
		t.results = append(t.results, Result{Change: c, Verdict: Accepted})
	}
	paid := slices.Clone(order.Pending)
	if !t.Policy.Reloads() {
		r.Owed = nil
	} else {
		for _, c := range t.all {
			paid = append(paid, c.Dests...)
		}
	}
	t.Host.Paid(slices.DeleteFunc(paid, func(dest string) bool {
		_, owed := slices.BinarySearch(r.Owed, dest)
		return owed
	}))
	r.Results = t.takeResults()
	return r
}
