package schedule

import (
	"log/slog"
	"time"

	"github.com/confd/confd/resource/internal/apply"
	"github.com/confd/confd/resource/internal/plan"
	"github.com/confd/confd/resource/status"
)

// Action is something for the caller to do. Those for one renderer must reach it in order.
type Action interface{ action() }

// List gives a renderer the input for the Renders that follow, and asks which targets that concerns.
type List struct {
	Renderer Renderer
	Input    any
	// All asks for every target, Force has their templates run again, and Markers asks for File.Owed.
	All, Force, Markers bool
	// Restore, unless nil, asks for the targets of files from the history instead, and leaves the input as it is.
	Restore *Restore
}

// Restore names files from the history.
type Restore struct {
	// Files are those of a Rollback. Without any, they are those that last worked and are not in place.
	Files any
	// Only limits those to some targets. Paused leaves the files that were edited by hand.
	Only   []string
	Paused bool
}

// Restored says that a Restore has ended, or answers a Rollback that could not begin, with no Renderer.
type Restored struct {
	Renderer Renderer
	Files    any
	Err      error
}

// Remember has a step's rejections kept for the next process.
type Remember struct {
	Step       *plan.Step
	Rejections []Rejection
}

// Render has targets rendered, compared, staged and checked. Equal checks run once within a Wave.
type Render struct {
	Renderer Renderer
	Requests []Request
	Group    string
	Wave     uint64
}

// Request is for one target. A content whose sum is in Refused is not to be staged.
type Request struct {
	Target  string
	Refused []string
	// Restore asks for the files of the last List that had one.
	Restore bool
}

// Outcome is what has become of a Rendered.
type Outcome int

// Only Applied makes a template and its keys the last good ones.
const (
	NotApplied Outcome = iota
	Installed          // its reload is owed; Applied may follow
	Applied
)

// Settle tells a renderer the outcome of a change, whose staged files can then go.
type Settle struct {
	Renderer Renderer
	Change   any
	Outcome  Outcome
	// Entry, unless it has no outcome, is for the history.
	Entry Entry
}

// Entry is how a change has ended.
type Entry struct {
	Outcome status.Outcome
	Step    status.Step
	Error   string
}

// Conclude says that a renderer has no work left.
type Conclude struct{ Renderer Renderer }

// Interrupt ends the work of a renderer or, if that is nil, of a group's transaction.
type Interrupt struct {
	Renderer Renderer
	Group    string
}

// Order goes to a group's transaction, and opens one if there is none.
type Order struct {
	Group, Name string
	Policy      plan.Policy
	apply.Order
}

// Ended says that a group's round is over.
type Ended struct{ Group string }

// Note is a line for the log. Err, if set, may have more to show.
type Note struct {
	Level                 slog.Level
	Text                  string
	Err                   error
	Resource, Dest, Group string
	// Rank is the place of its step in the plan.
	Rank int
	// Step and Took are those of what it tells of, if that is no failure.
	Step status.Step
	Took time.Duration
}

func (List) action()      {}
func (Render) action()    {}
func (Settle) action()    {}
func (Conclude) action()  {}
func (Interrupt) action() {}
func (Order) action()     {}
func (Ended) action()     {}
func (Note) action()      {}
func (Restored) action()  {}
func (Remember) action()  {}
