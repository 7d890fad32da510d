package resource

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/status"
)

// Status returns how the resources and the store stand. It may be called at any time.
func (r *Runner) Status() status.Report {
	l := r.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	l.advance()
	report := status.Report{Ready: l.ready, Started: l.started, Problems: slices.Clone(l.problems), ChangeToReload: l.reloads}
	if l.cacheErr != nil {
		report.Problems = append(report.Problems, l.cacheErr.Error())
	}
	for _, name := range slices.Sorted(maps.Keys(l.accounts)) {
		report.Resources = append(report.Resources, l.accounts[name].report())
	}
	for _, h := range l.feed.Health() {
		// While settings change over, the new store of a name follows the old.
		report.Stores = slices.DeleteFunc(report.Stores, func(s status.Store) bool { return s.Name == h.Source.Name })
		report.Stores = append(report.Stores, l.store(h))
	}
	return report
}

func (l *ledger) store(h backends.Health) status.Store {
	s := status.Store{Name: h.Source.Name, Connected: h.Read && h.Err == nil}
	if s.Connected {
		delete(l.cached, h.Source.ID)
	}
	if h.Err != nil {
		s.Error = h.Err.Error()
	}
	if s.StaleSince, s.Cached = l.cached[h.Source.ID]; !s.Cached && h.Read {
		s.StaleSince = h.Since
	}
	return s
}

func (a *account) report() status.Resource {
	r := a.Resource
	r.State, r.Failures = status.Failing, maps.Clone(a.Failures)
	r.ReloadOwed = len(a.owed) > 0
	if part, err := firstFailure(a.errs, a.owed); a.loadErr != "" {
		r.Step, r.Error = status.Load, a.loadErr
	} else if err != nil {
		r.Step, r.Error = stepOf(err), withoutCommand(err)
		if part != "" && len(a.errs) > 0 {
			r.Error = fmt.Sprintf("%d failing, first %s: %s", len(a.errs), part, r.Error)
		}
	} else if len(a.differing) > 0 {
		r.State = status.Differs
	} else {
		r.State = status.OK
	}
	if !a.tried() {
		r.State = status.Waiting
	}
	return r
}

func firstFailure(sets ...map[string]error) (part string, err error) {
	for _, errs := range sets {
		for p, e := range errs {
			if e != nil && (err == nil || p < part) {
				part, err = p, e
			}
		}
		if err != nil {
			break
		}
	}
	return part, err
}

// withoutCommand words err for the status page, which has no password, while a command may hold one.
func withoutCommand(err error) string {
	if e, ok := errors.AsType[*commandError](err); ok {
		return strings.Replace(err.Error(), " `"+e.line+"`", "", 1)
	}
	return err.Error()
}
