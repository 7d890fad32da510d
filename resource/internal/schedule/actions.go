package schedule

import (
	"log/slog"

	"github.com/confd/confd/resource/internal/apply"
	"github.com/confd/confd/resource/internal/plan"
)

// Action is something for the caller to do. Those for one renderer must reach it in order.
type Action interface{ action() }

// List gives a renderer the input for the Renders that follow, and asks which targets that concerns.
type List struct {
	Renderer Renderer
	Input    any
	// All asks for every target, Force has their templates run again, and Markers asks for File.Owed.
	All, Force, Markers bool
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
}

func (List) action()      {}
func (Render) action()    {}
func (Settle) action()    {}
func (Conclude) action()  {}
func (Interrupt) action() {}
func (Order) action()     {}
func (Ended) action()     {}
func (Note) action()      {}
