package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"

	"github.com/confd/confd/internal/preview"
	"github.com/confd/confd/resource"
)

// quiet keeps the log to what goes wrong, unless more was asked for.
func (a *app) quiet() {
	if a.LogLevel == slog.LevelInfo {
		a.level.Set(slog.LevelWarn)
	}
}

// diff is the command of that name.
func (a *app) diff() (int, error) {
	a.quiet()
	a.Noop, a.KeepStageFile = true, false
	ctx, stop := stopOnSignal(a.log, nil)
	defer stop()
	var changes atomic.Bool
	e, err := a.newEngine(ctx, resource.Options{Preview: a.printPreviews(&changes)}, a.onceState)
	if err != nil {
		return 0, err
	}
	defer e.close()
	if err := e.runner.Once(ctx); err != nil {
		return 0, err
	}
	// A mistyped confdir must not read as "no change".
	if len(e.runner.Status().Resources) == 0 {
		return 0, errors.New("there are no resources to compare")
	}
	if changes.Load() {
		return exitChanges, nil
	}
	return 0, nil
}

// printPreviews returns a function that prints to standard output, and sets printed when it does.
func (a *app) printPreviews(printed *atomic.Bool) func(resource.Preview) {
	var printing sync.Mutex
	colour := preview.Colour(os.Stdout)
	return func(b resource.Preview) {
		printing.Lock()
		defer printing.Unlock()
		printed.Store(true)
		if err := preview.Print(os.Stdout, b, colour); err != nil {
			a.log.Error(fmt.Sprintf("Cannot print the diff: %v", err))
		}
	}
}
