// Package environ is the program's environment as a step of the scheduler: its one target is
// a set of variables in memory, and its reload is the program's restart.
package environ

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/child"
	"github.com/confd/confd/internal/stage"
	"github.com/confd/confd/memkv"
	"github.com/confd/confd/resource/internal/input"
	"github.com/confd/confd/resource/internal/schedule"
	"github.com/confd/confd/resource/internal/spec"
	"github.com/confd/confd/resource/status"
)

// Environment is the variables that the program gets at its next start. It is safe for concurrent use.
type Environment struct {
	mu        sync.Mutex
	installed variables
	resource  *spec.Resource
	keys      memkv.Snapshot
	// skipped has what the log has been told of the keys that are left out.
	skipped []string
}

// Entries returns each variable as NAME=VALUE.
func (e *Environment) Entries() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.installed.entries()
}

func (e *Environment) install(v variables) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.installed = v
}

// List takes the reading for the next Render.
func (e *Environment) List(s *spec.Resource, r backends.Reading) schedule.Listed {
	if err := input.Held(r); err != nil {
		return schedule.Listed{Err: err}
	}
	if err := s.CheckRequired(r.Keys); err != nil {
		return schedule.Listed{Err: status.During(status.Render, err), Awaited: true}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.resource, e.keys = s, r.Keys
	return schedule.Listed{Targets: []schedule.Target{{Files: []schedule.File{{Path: s.Dest, Typed: s.Dest, Resource: s.Name}}}}}
}

// Render makes the variables for the program argv. Until that has started they need no transaction, and go in at once.
func (e *Environment) Render(request schedule.Request, argv []string, started bool) (result schedule.Rendered) {
	e.mu.Lock()
	defer e.mu.Unlock()
	s := e.resource
	note := func(level slog.Level, text string) {
		result.Notes = append(result.Notes, schedule.Note{Level: level, Text: text, Resource: s.Name})
	}
	vars, skipped, err := variablesOf(s, e.keys)
	if err = cmp.Or(err, child.CheckSize(argv, vars.entries())); err != nil {
		return schedule.Rendered{Err: status.During(status.Render, fmt.Errorf("%s: %w", s.File, err))}
	}
	for _, text := range skipped {
		if !slices.Contains(e.skipped, text) {
			note(slog.LevelWarn, text)
		}
	}
	e.skipped = skipped
	result.Sum = stage.Sum([]byte(strings.Join(vars.entries(), "\x00")))
	result.Sums = []string{result.Sum}
	switch {
	case !started:
		e.installed = vars
		note(slog.LevelInfo, "The program's environment has these variables from the store: "+cmp.Or(list(vars.names()), "none"))
	case slices.Contains(request.Refused, result.Sum):
		result.Refused = true
	case !maps.Equal(vars, e.installed):
		result.Change, result.Dests, result.Cause = &change{old: e.installed, next: vars}, []string{s.Dest}, vars.changesFrom(e.installed)
	}
	return result
}
