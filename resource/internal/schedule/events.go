package schedule

import (
	"errors"
	"time"

	"github.com/confd/confd/resource/internal/apply"
	"github.com/confd/confd/resource/internal/plan"
	"github.com/confd/confd/resource/status"
)

// Event is something that has happened.
type Event interface{ happen(*State) }

// Renderer is the caller's handle of whatever renders one step. It must be comparable.
type Renderer any

// Mode is how targets are woken.
type Mode int

// The modes.
const (
	Watch Mode = iota
	Poll       // groups take turns
	Once       // a step waits for its Segment
)

// Start begins a run, in which every step waits for Keys anew.
type Start struct {
	Mode Mode
	// WaitUntil is how long missing keys count as a start that is not over.
	WaitUntil time.Time
	// Lenient has a for_each count as applied unless all of its children fail.
	Lenient bool
	// Remember has a single run obey the rejections of the runs before it, as a daemon does.
	Remember bool
}

// Stop ends a run. What has begun is finished or taken back.
type Stop struct{}

// Planned replaces the plan.
type Planned struct {
	Plan plan.Plan
	// Renderers and Edited are by the rank of a step.
	Renderers []Renderer
	Edited    []bool
	// Policy returns what holds of a group's policy in this run. Passive says that no command runs at all.
	Policy  func(plan.Policy) plan.Policy
	Passive bool
	Mode    Mode
	// Faults has why a resource cannot be loaded, by name, and Problems the errors that concern none.
	Faults   map[string]string
	Problems []string
	// Intact has those that do not run, and whose files are the ones that last worked.
	Intact map[string]bool
	// Rejections, unless nil, returns what an earlier process has had to Remember for a step.
	Rejections func(*plan.Step) []Rejection
}

// Pauses replaces the paused resources. It must follow each Planned.
type Pauses map[string]status.Pause

// Forgive ends the rejections of some steps.
type Forgive struct{ Renderers []Renderer }

// Rollback has files from the history put in, even while their step is paused. Restored answers it.
type Rollback struct {
	Renderer Renderer
	// Files is the caller's handle of them.
	Files any
}

// Fallback has a group of a single run put back the files that last worked, for each step that has no new ones.
type Fallback struct{ Group string }

// ErrNoHistory is the Listed.Err of a step of which no file is known to have worked.
var ErrNoHistory = errors.New("the history has none of its files")

// Keys gives a step its input or, if that is nil, says that it has none.
type Keys struct {
	Renderer Renderer
	Input    any
	// Changed says that a key has changed, at Since, and Repair asks for every target.
	Changed, Repair bool
	Since           time.Time
	// Err is why there is none. It is a failure if Denied, and otherwise is waited out.
	Err    error
	Denied bool
}

// Tick has every dest compared. With Force, every template runs again first.
type Tick struct{ Force bool }

// Retry tries again all that has failed, was rejected or is owed, and ends what is stuck.
type Retry struct{}

// Timer says that the time of Wake may have come.
type Timer struct{}

// Segment lets steps of a single run go, side by side. Their transactions stay open until a Close.
type Segment struct{ Renderers []Renderer }

// Close has a group of a single run verify what it has so far or, unless Verify, finish.
// With Retry, its failed reload is tried again up to its limit.
type Close struct {
	Group         string
	Verify, Retry bool
}

// Listed answers List.
type Listed struct {
	Renderer Renderer
	// Targets are those that need a render.
	Targets []Target
	// Owing are those whose reload is owed from an earlier run. Only a restore has them, which may be all that a step gets.
	Owing []Target
	// Refused has why a child can have no target, by name.
	Refused map[string]error
	// Err leaves the targets as they are. Awaited says that it is of keys that may yet come.
	Err     error
	Awaited bool
	// EditErr is why an edited template serves none of the targets.
	EditErr error
}

// Target is one dest, or those of a bundle.
type Target struct {
	// ID is "" for the one target of a plain resource or bundle.
	ID    string
	Files []File
}

// File is one dest.
type File struct {
	Path, Typed, Resource string
	// Owed says that it has a reload marker.
	Owed bool
}

// Rendered answers a Request.
type Rendered struct {
	Renderer Renderer
	Target   string
	// Change is the renderer's handle of this outcome, and Dests are the files that it has staged.
	Change any
	Dests  []string
	// Removed has those of Dests that it removes, and Gone says that the target then ends.
	Removed []string
	Gone    bool
	// Sum is of the content, and Sums are of every content that was considered.
	Sum  string
	Sums []string
	// Refused says that Sum is one of the request's, and Differs that -noop has left dest as it is.
	Refused, Differs bool
	// Halves are as for apply.Change.
	Halves []apply.Half
	// RetryAfter, if not 0, is how long a rejection of this content may last, since it has a new certificate.
	RetryAfter time.Duration
	// Edited says that the content is from a template that has not been applied yet. Fallback
	// says that it is from the last good one, as the edited one was refused or failed with EditErr.
	Edited, Fallback bool
	EditErr, Err     error
	Notes            []Note
	// Cause says why the content has changed, for the log.
	Cause string
}

// Checking says that a target's check_cmd has started.
type Checking struct {
	Renderer Renderer
	Target   string
}

// Running says that a group's transaction has started a command.
type Running struct {
	Group string
	Step  status.Step
}

// Announced says that changes have passed verify_cmd, and are about to be reloaded.
type Announced struct {
	Group   string
	Changes []*apply.Change
}

// Reported answers an Order.
type Reported struct {
	Group string
	apply.Report
}
