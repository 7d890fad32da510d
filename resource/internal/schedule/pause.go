package schedule

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/confd/confd/resource/status"
)

// A step is paused with any of its resources, and with what it depends on, whose newest files it may need.
func (e Pauses) happen(s *State) {
	own := func(st *step) (status.Pause, bool) {
		for _, r := range st.plan.Resources {
			if p, paused := e[r.Name]; paused {
				p.With = r.Name
				return p, true
			}
		}
		return status.Pause{}, false
	}
	for _, st := range s.order {
		p, paused := own(st)
		for i := 0; !paused && !st.plan.IsEnvironment() && i < len(st.deps); i++ {
			p, paused = own(st.deps[i])
		}
		switch was := st.pause != nil; {
		case paused:
			if st.pause = &p; !was {
				st.suspend(s)
			}
		case was:
			st.note(s, nil, slog.LevelInfo, nil, "Resuming %s", st.plan.Dests())
			if st.pause = nil; st.wake != nil {
				st.wake.since = time.Time{}
			}
			st.ask(s, work{all: true, along: true})
		}
	}
}

func (st *step) suspend(s *State) {
	text := fmt.Sprintf("%s is paused, so confd leaves %s alone until ", st.pause.With, st.plan.Dests())
	if !st.pause.Until.IsZero() {
		text += st.pause.Until.Local().Format(time.RFC3339) + " or "
	}
	if text += "confd resume"; st.pause.Reason != "" {
		text += ": " + st.pause.Reason
	}
	st.note(s, nil, slog.LevelWarn, nil, "%s", text)
	if run := st.run; run != nil {
		st.run, st.blocked = nil, false
		st.ask(s, work{first: run.first})
	}
	st.blockErr = nil
	s.touch(st.group)
}

// Swapping reports whether a paused step still has files in an open transaction.
func (s *State) Swapping() bool {
	for _, st := range s.order {
		for t := range st.busy {
			if st.pause != nil && t.state == applying {
				return true
			}
		}
	}
	return false
}

func (e Forgive) happen(s *State) {
	for _, r := range e.Renderers {
		if st := s.steps[r]; st != nil {
			st.forgive(s, 0)
		}
	}
}
