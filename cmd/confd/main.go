// Command confd keeps config files in step with a key-value store.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/confd/confd/internal/child"
	"github.com/confd/confd/internal/logging"
	"github.com/confd/confd/internal/settings"
	"github.com/confd/confd/resource"
	"github.com/confd/confd/template"
)

const (
	exitFailure = 1
	exitUsage   = 2
	// These are as for diff(1).
	exitChanges, exitTrouble = 1, 2
	// These are of confd rollout status, beside exitTrouble.
	exitHalted, exitUnderWay = 1, 3
)

var errStrict = errors.New("with -strict, the warnings about the settings are errors; fix them, or remove -strict")

func main() {
	fitAddressSpace()
	os.Exit(run(os.Args[1:]))
}

// app is one run of the command.
type app struct {
	args []string
	settings.Settings
	log   *slog.Logger
	level *slog.LevelVar
	// settingsFault is one that the command goes on in spite of.
	settingsFault error
}

func run(args []string) int {
	s, warnings, err := settings.Load(args, os.Environ())
	if err == nil && !s.Help && !s.Version && !s.Onetime && s.Command == "" {
		if status, handled := child.Init(); handled {
			return status
		}
	}
	paceCollector(s.Onetime || s.Command != "")
	a := &app{args: args, Settings: s, level: new(slog.LevelVar)}
	a.level.Set(s.LogLevel)
	a.log = logging.Stderr(s.LogFormat == "json", a.level)
	if s.Command == "validate" && !s.Help && !s.Version && !errors.Is(err, settings.ErrUsage) {
		return a.validate(err, warnings)
	}
	for _, warning := range warnings {
		a.log.Warn(warning)
	}
	switch {
	case errors.Is(err, settings.ErrUsage):
		fmt.Fprintln(os.Stderr, "confd:", err)
		return exitUsage
	case s.Controls():
		a.settingsFault, err = err, nil // the daemon tells of a fault in the config file itself
	case err == nil && s.Strict && len(warnings) > 0:
		err = errStrict
	}
	status := 0
	if err == nil {
		status, err = a.dispatch()
	}
	if err == nil {
		return status
	}
	a.logLines(logging.LevelFatal, err, template.Excerpt(err))
	if s.Command == "diff" || s.GatesRollout() {
		return exitTrouble
	}
	return max(status, exitFailure)
}

// logLines logs an error with the lines that show more of it.
func (a *app) logLines(level slog.Level, err error, lines []string) {
	for _, line := range append([]string{err.Error()}, lines...) {
		a.log.Log(context.Background(), level, line)
	}
}

// dispatch returns the exit status. With an error it may be 0, which stands for exitFailure.
func (a *app) dispatch() (int, error) {
	switch {
	case a.Help:
		settings.Usage(os.Stdout, a.Command)
		return 0, nil
	case a.Version:
		fmt.Println(versionLine())
		return 0, nil
	case a.Command == "status":
		return a.status()
	case a.Command == "history":
		return 0, a.history()
	case a.Controls():
		return 0, a.operate()
	case a.Command == "rollout":
		return a.rollout()
	case a.Command == "backends":
		return 0, a.listBackends()
	case a.Command == "diff":
		return a.diff()
	case a.Command == "render":
		return 0, a.render()
	case a.Command == "test":
		return a.test()
	case a.Command == "init":
		return 0, a.initConfdir()
	case a.Command == "keys":
		return a.keys()
	case a.Command == "schema":
		return 0, a.schema()
	case a.Command == "completion":
		return a.completion()
	}
	if a.Noop && a.Program != nil {
		a.log.Warn("Noop mode enabled. " + a.Program[0] + " will not be started")
		a.Program = nil
	}
	if a.Onetime {
		return a.once()
	}
	return a.serve()
}

// once applies the resources, and then becomes the program if there is one.
func (a *app) once() (int, error) {
	ctx, stop := stopOnSignal(a.log, nil) // stop is slow, and needless before an exit
	e, err := a.newEngine(ctx, resource.Options{}, a.onceState)
	if err != nil {
		return 0, err
	}
	if a.Program == nil {
		defer e.close()
		return 0, e.runner.Once(ctx)
	}
	err = e.runner.Prepare(ctx)
	e.close()
	// From here on, a signal to stop must end confd or reach the program.
	if stop(); err == nil && stopSignal(ctx) != nil {
		err = errors.New("stopped by a signal")
	}
	if err != nil {
		return 0, a.notStarted(err)
	}
	a.log.Info("Starting " + a.Program[0])
	return child.Exec(a.Program, e.runner.ProgramEnv()...)
}

func (a *app) notStarted(err error) error {
	return fmt.Errorf("%w, so %s is not started", err, a.Program[0])
}
