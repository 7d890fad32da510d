package resource

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/confd/confd/resource/internal/plan"
	"github.com/confd/confd/resource/internal/state"
	"github.com/confd/confd/resource/status"
)

// ErrStateBusy says that another process has a state folder open.
var ErrStateBusy = state.ErrBusy

// State is a state folder: the history, pauses, rejections and holds of one confdir. While
// a Runner has it, use the runner's methods; these are for when none does.
type State struct{ folder *state.Folder }

// OpenState makes and locks dir. The State is never nil: with an error, or if
// dir is empty, it has what could be read and keeps the rest in memory.
func OpenState(dir string, log *slog.Logger) (*State, error) {
	folder, err := state.Open(dir, cmp.Or(log, slog.New(slog.DiscardHandler)))
	return &State{folder}, err
}

// ReadState is OpenState without the lock, and writes nothing. The error is fs.ErrNotExist if no confd has used dir.
func ReadState(dir string, log *slog.Logger) (*State, error) {
	folder, err := state.Read(dir, cmp.Or(log, slog.New(slog.DiscardHandler)))
	return &State{folder}, err
}

// Close writes what is left, and unlocks the folder.
func (s *State) Close() { s.folder.Close() }

// Status returns what the folder says of each resource.
func (s *State) Status() status.Report { return s.folder.Report(time.Now()) }

// find returns the resource of that name, or none for "".
func (s *State) find(name string) ([]string, error) {
	if name == "" {
		return nil, nil
	}
	name, err := plan.FindName(s.folder.Names(), name)
	return []string{name}, err
}

// History returns the changes of a resource or, for "", of all, newest first.
func (s *State) History(name string) ([]status.Change, error) {
	names, err := s.find(name)
	if err != nil {
		return nil, err
	}
	return s.folder.History(names...), nil
}

// Diff returns one change of a resource with the contents of its files.
func (s *State) Diff(name string, id uint64) (status.Diff, error) {
	name, err := plan.FindName(s.folder.Names(), name)
	if err != nil {
		return status.Diff{}, err
	}
	return s.folder.Diff(name, id)
}

// Pause has a resource or, for "", all left alone for d or, if that is 0, until Resume. It returns their names.
func (s *State) Pause(_ context.Context, name string, d time.Duration, reason string) ([]string, error) {
	names, err := s.find(name)
	if err != nil {
		return nil, err
	}
	p := status.Pause{Since: time.Now(), Reason: reason}
	if d > 0 {
		p.Until = p.Since.Add(d)
	}
	if err = s.folder.Pause(names, p); names == nil {
		names = slices.Sorted(maps.Keys(s.folder.Pauses(p.Since)))
	}
	return names, err
}

// Resume ends the pause of a resource or, for "", of all, and returns those that had one. With retry, their rejections end too.
func (s *State) Resume(_ context.Context, name string, retry bool) ([]string, error) {
	names, err := s.find(name)
	if err != nil {
		return nil, err
	}
	return s.resume(s.folder.Bundles(names), retry)
}

func (s *State) resume(names []string, retry bool) ([]string, error) {
	paused := slices.DeleteFunc(slices.Sorted(maps.Keys(s.folder.Pauses(time.Now()))), func(name string) bool {
		return names != nil && !slices.Contains(names, name)
	})
	return paused, s.folder.Resume(names, retry)
}
