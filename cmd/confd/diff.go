package main

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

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
	var previews []resource.Preview
	e, err := a.newEngine(ctx, resource.Options{Preview: func(p resource.Preview) { previews = append(previews, p) }}, a.onceState)
	if err != nil {
		return 0, err
	}
	defer e.close()
	err = e.runner.Once(ctx)
	if a.Check {
		err = cmp.Or(e.runner.Check(ctx, previews), err)
	}
	show, refused := a.printPreviews(), 0
	for _, p := range previews {
		show(p)
		for _, f := range p.Files {
			if f.Result.Err != nil {
				refused++
			}
		}
		for _, c := range p.Commands {
			if a.Check && c.Key == "verify_cmd" {
				a.log.Warn(preview.NotVerified(c.Line))
			}
		}
	}
	switch {
	case err != nil:
		return 0, err
	case len(e.runner.Status().Resources) == 0: // a mistyped confdir must not read as "no change"
		return 0, fmt.Errorf("there are no resources to compare; put one in %s, or correct -confdir", filepath.Join(a.Confdir, "conf.d"))
	case refused > 0:
		return 0, fmt.Errorf("check_cmd rejects %d of the new files; the comments in the diff say why", refused)
	}
	if a.warnOfUnusedKeys(); len(previews) > 0 {
		return exitChanges, nil
	}
	return 0, nil
}

// warnOfUnusedKeys keeps a mistyped -set or -unset from reading as "no change".
func (a *app) warnOfUnusedKeys() {
	if a.Overlay == nil {
		return
	}
	set, unset := a.Overlay.Unused()
	for _, key := range set {
		a.log.Warn(fmt.Sprintf("-set %s changes nothing, since it is outside the keys of the resources; give the whole key, with its prefix", key))
	}
	for _, key := range unset {
		a.log.Warn(fmt.Sprintf("-unset %s changes nothing, since no resource reads such a key; give the whole key, with its prefix", key))
	}
}

// printPreviews returns a function that prints to standard output.
func (a *app) printPreviews() func(resource.Preview) {
	var printing sync.Mutex
	colour := preview.Colour(os.Stdout)
	return func(b resource.Preview) {
		printing.Lock()
		defer printing.Unlock()
		if err := preview.Print(os.Stdout, b, colour); err != nil {
			a.log.Error(fmt.Sprintf("Cannot print the diff: %v", err))
		}
	}
}
