// Package apply is the transaction: it takes a group's staged files from the swap to their
// verdict. It is the only caller of verify_cmd, of a reload and of health_cmd.
package apply

import (
	"context"
	"errors"
	"time"

	"github.com/confd/confd/resource/internal/plan"
)

// Change is staged files that go in together.
type Change struct {
	// Staged is the Host's handle of the files, and Dests are their paths.
	Staged any
	Dests  []string
	// Step numbers its resource or bundle. It may not stay in without every change of the steps in Needs.
	Step  int
	Needs []int
	// Repeat says that this content has been rejected before.
	Repeat bool
	// Suspect says that health_cmd has refused it before, so that it may go in only where that can judge it again.
	Suspect bool
	// Halves are the certificates and keys that it replaces, and whose other halves are in other files.
	Halves []Half
	// Replaces is an earlier change of this transaction to the same files.
	Replaces *Change
}

// Do is what a transaction is told to do next.
type Do int

// Swap and Verify leave the transaction open.
const (
	Swap   Do = iota
	Verify    // what is in so far
	Finish    // verify, commit and reload
	Abort     // take back what can be, and reload nothing
)

// Order is the next thing for a transaction to do.
type Order struct {
	Do      Do
	Changes []*Change // for Swap
	// Pending has the dests whose reload is owed from before. Any reload covers them,
	// and Retry asks for one even if nothing has changed.
	Pending []string
	Retry   bool
	// Probe asks Finish for one try of health_cmd, if nothing has changed.
	Probe bool
	// Health, if known, spares the first Swap its own try of health_cmd. Recovering is how long that
	// try may wait for a service that has just had its old files back.
	Health     Health
	Recovering time.Duration
}

// Health is what health_cmd has last said.
type Health struct {
	Known bool
	Err   error
}

// Verdict is what has become of a change.
type Verdict int

// All but Swapped are final.
const (
	Swapped    Verdict = iota
	Unchanged          // dest had that content already
	Accepted           // it stays in; its reload may still be owed
	Failed             // nothing is known of the content
	Rejected           // verify_cmd refused it, and passed the old files
	RolledBack         // the reload refused its batch, and took the old files
	Unhealthy          // the service was healthy before its batch, and not with it
	Held               // a command refused it, and the old files too; or it is half of a pair
	Untried            // the time for a bisect ran out
	Blocked            // a change that it needs is out
	Undone             // the transaction was aborted, or the change replaced
)

// Result is the verdict on a change.
type Result struct {
	*Change
	Verdict Verdict
	Err     error
}

// Report answers an Order.
type Report struct {
	Results []Result
	// The rest is set when the transaction has ended. Owed has the dests whose reload is
	// still owed, and Tried those for which one was tried, which ended in Err.
	Owed, Tried []string
	Err         error
	// Health is that of the service with the files that it is left with.
	Health Health
}

// ErrInSync is what Host.Prepare gives for a change that would change nothing.
var ErrInSync = errors.New("in sync")

// Host is the disk and the service, for the length of one transaction.
type Host interface {
	// Prepare does all that must be on disk before the swap, and returns an error or nil for each change.
	Prepare(ctx context.Context, changes []*Change) []error
	// Install and Restore do nothing if they are done already, and Restore nothing for a change that is not reversible.
	Install(*Change) error
	Restore(*Change) error
	// Installed returns those of the dests that have the new content.
	Installed(*Change) []string
	// Commit makes the files final. Without it, the next run puts back those that are reversible.
	Commit()
	// Unpaired returns, for each change that is in and has Halves, an error if the other half of what it has replaced is still there.
	Unpaired(changes []*Change) []error
	Verify(ctx context.Context, dests []string) error
	// Reload returns the dests that the service has not taken.
	Reload(ctx context.Context, dests []string) (failed []string, err error)
	// Health runs health_cmd once.
	Health(ctx context.Context, limit time.Duration) error
	// Announce tells of the changes that have passed verify_cmd, before they are reloaded.
	Announce([]*Change)
	// Paid removes the reload markers of dests.
	Paid(dests []string)
	Now() time.Time
	Sleep(time.Duration)
}

// Transaction is what Run needs.
type Transaction struct {
	Host   Host
	Policy plan.Policy
	// Thorough lifts the limit on a bisect, as no later change can be waiting.
	Thorough bool
}

// Run carries out order and those that next gives, until one ends the transaction. When ctx
// ends, it does only what is needed to leave the disk and the service in a known state.
func Run(ctx context.Context, tx Transaction, order Order, next func(Report) Order) Report {
	t := &transaction{Transaction: tx}
	for {
		switch order.Do {
		case Swap:
			t.takeBaseline(ctx, order)
			t.swap(ctx, order.Changes)
		case Verify:
			t.verify(ctx)
		case Finish:
			t.verify(ctx)
			return t.finish(ctx, order)
		case Abort:
			return t.abort(order)
		}
		order = next(Report{Results: t.takeResults()})
	}
}
