package main

import (
	"cmp"
	"context"
	"io"
	"os"
	"slices"
	"time"

	"github.com/confd/confd/internal/control"
	"github.com/confd/confd/internal/display"
	"github.com/confd/confd/internal/preview"
	"github.com/confd/confd/resource/status"
)

// name is the resource that the command is about, or "" for all.
func (a *app) name() string {
	if len(a.Args) == 0 {
		return ""
	}
	return a.Args[0]
}

// print writes text or, with -json, data.
func (a *app) print(text string, data any) error {
	if a.JSON {
		return display.JSON(os.Stdout, data)
	}
	_, err := io.WriteString(os.Stdout, text)
	return err
}

// history is the command of that name.
func (a *app) history() error {
	request := control.Request{Verb: control.History, Name: a.name(), ID: a.Change}
	if a.Change != 0 {
		request.Verb = control.Diff
	}
	answer, err := a.ask(context.Background(), request)
	switch {
	case err != nil:
		return err
	case a.Change == 0:
		return a.print(display.History(answer.Changes), display.List(answer.Changes))
	case a.JSON:
		return display.JSON(os.Stdout, answer.Diff)
	}
	return preview.PrintChange(os.Stdout, display.Change(answer.Diff.Change), answer.Diff)
}

// outcome is the JSON of pause, resume and rollback.
type outcome struct {
	// Resources are those that the command has acted on, and Paused all that are paused now.
	Resources []string          `json:"resources"`
	Change    status.Change     `json:"change,omitzero"`
	Paused    []status.Resource `json:"paused"`
	Stopped   bool              `json:"stopped"`
}

// operate is the commands pause, resume and rollback.
func (a *app) operate() error {
	request := control.Request{Verb: control.Verb(a.Command), Name: a.name(), ID: a.Change, For: a.For, Reason: a.Reason, Retry: a.Retry}
	answer, err := a.ask(context.Background(), request)
	action := display.Action{Name: a.name(), ID: a.Change, Locators: a.Locators, After: answer.Report, Now: time.Now()}
	var text string
	switch {
	case err != nil && (a.JSON || request.Verb != control.Rollback || answer.Report.Stopped):
		return err
	case err != nil && (answer.Change.Outcome == status.Installed || answer.Change.Outcome == status.Applied):
		return cmp.Or(a.print(action.RolledBack(answer.Change), nil), err) // the files are back all the same
	case err != nil:
		return cmp.Or(a.print(action.Held(), nil), err)
	case request.Verb == control.Pause:
		text = action.Paused(answer.Names)
	case request.Verb == control.Resume:
		text = action.Resumed(answer.Names, a.Retry)
	default:
		text, answer.Names = action.RolledBack(answer.Change), answer.Change.Resources
	}
	paused := slices.DeleteFunc(answer.Report.Resources, func(r status.Resource) bool { return r.Pause == nil })
	return a.print(text, outcome{display.List(answer.Names), answer.Change, display.List(paused), answer.Report.Stopped})
}
