// Package control is the Unix socket through which the commands reach a running confd.
// A connection carries one request and its answer, each a JSON object.
package control

import (
	"context"
	"fmt"
	"time"

	"github.com/confd/confd/resource/status"
)

// Target is what the commands act on: a daemon, or the state of one that is stopped.
type Target interface {
	Status() status.Report
	History(name string) ([]status.Change, error)
	Diff(name string, id uint64) (status.Diff, error)
	Pause(ctx context.Context, name string, d time.Duration, reason string) ([]string, error)
	Resume(ctx context.Context, name string, retry bool) ([]string, error)
	Rollback(ctx context.Context, name string, id uint64) (status.Change, error)
}

// Verb is what a request asks for.
type Verb string

// The verbs, one for each method of a Target.
const (
	Status   Verb = "status"
	History  Verb = "history"
	Diff     Verb = "diff"
	Pause    Verb = "pause"
	Resume   Verb = "resume"
	Rollback Verb = "rollback"
)

// Request is a call of a Target's method.
type Request struct {
	Verb   Verb          `json:"verb"`
	Name   string        `json:"name,omitempty"`
	ID     uint64        `json:"id,omitempty"`
	For    time.Duration `json:"for,omitempty"`
	Reason string        `json:"reason,omitempty"`
	Retry  bool          `json:"retry,omitempty"`
}

// Answer is what the method has returned.
type Answer struct {
	// Report comes with the verbs that change something too, and is then how things stand afterwards.
	Report  status.Report   `json:"report,omitzero"`
	Changes []status.Change `json:"changes,omitempty"`
	Diff    status.Diff     `json:"diff,omitzero"`
	Names   []string        `json:"names,omitempty"`
	Change  status.Change   `json:"change,omitzero"`
	// Caveat is why a change may not outlast the daemon.
	Caveat string `json:"caveat,omitempty"`
}

// reply is an Answer on the socket.
type reply struct {
	Answer
	Error string `json:"error,omitempty"`
}

// Changes reports whether the request may change something, and so may have to wait for a transaction.
func (r Request) Changes() bool { return r.Verb == Pause || r.Verb == Resume || r.Verb == Rollback }

// Do carries the request out.
func (r Request) Do(ctx context.Context, t Target) (a Answer, err error) {
	switch r.Verb {
	case Status:
	case History:
		a.Changes, err = t.History(r.Name)
	case Diff:
		a.Diff, err = t.Diff(r.Name, r.ID)
	case Pause:
		a.Names, err = t.Pause(ctx, r.Name, r.For, r.Reason)
	case Resume:
		a.Names, err = t.Resume(ctx, r.Name, r.Retry)
	case Rollback:
		a.Change, err = t.Rollback(ctx, r.Name, r.ID)
	default:
		return a, fmt.Errorf("the running confd does not know the request %q; restart it, so that it runs the same version as this command", r.Verb)
	}
	if r.Verb == Status || r.Changes() {
		a.Report = t.Status()
	}
	return a, err
}
