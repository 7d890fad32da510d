package schedule

import (
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/confd/confd/resource/internal/apply"
)

const (
	// mostRetries bounds the tries of a content that health_cmd has refused along with others, since each hurts users.
	mostRetries  = 2
	longestProbe = 5 * time.Second
	// freshProbe is how long a probe's failure spares a change a try of its own, which may hang too.
	freshProbe = time.Second
)

// health is how a group's service stands. It is probed only while it fails, or is in doubt.
type health struct {
	err    error
	probes int
	// probedAt is when a probe has last failed, passedAt when one has passed, and probeAt when the next is due.
	probedAt, passedAt, probeAt time.Time
	// recoverUntil is when a service that has had its old files back should be healthy again.
	recoverUntil time.Time
}

func (s *State) probeAt(g *group) time.Time {
	if s.mode == Once || !s.running || g.policy.HealthCmd == "" {
		return time.Time{}
	}
	return g.health.probeAt
}

// brief tells a transaction what is known of the service.
func (h *health) brief(now time.Time, order *apply.Order) {
	if order.Recovering = h.recoverUntil.Sub(now); h.err != nil && order.Recovering <= 0 && now.Sub(h.probedAt) < freshProbe {
		order.Health = apply.Health{Known: true, Err: h.err}
	}
}

// noteHealth takes what a transaction that has ended knows of the service.
func (s *State) noteHealth(g *group, tx *transaction, r apply.Report) {
	h := &g.health
	note := Note{Level: slog.LevelWarn, Err: r.Health.Err, Group: g.name, Rank: g.rank}
	changed := slices.ContainsFunc(r.Results, func(r apply.Result) bool { return r.Verdict == apply.Accepted })
	switch {
	case slices.ContainsFunc(r.Results, func(r apply.Result) bool { return r.Verdict == apply.Unhealthy }) && !r.Health.Known:
		*h = health{recoverUntil: s.now.Add(g.policy.HealthTimeout), probeAt: s.now.Add(longestProbe)}
		return
	case !r.Health.Known && !tx.last.Probe:
		return
	case !r.Health.Known:
	case r.Health.Err == nil:
		if note.Level, note.Text = slog.LevelInfo, fmt.Sprintf("The service of %s is healthy again", g.name); h.err != nil {
			s.do(note)
		}
		if *h = (health{passedAt: s.now}); g.baking {
			h.probeAt = s.now.Add(bakeGap)
		}
		return
	case changed:
		note.Text = fmt.Sprintf("The service of %s was unhealthy or not started before the change, so the new files stay: %v", g.name, note.Err)
		s.do(note)
		h.err, h.probes, h.probedAt = note.Err, 0, time.Time{}
	default:
		if note.Text = fmt.Sprintf("The service of %s is unhealthy or not started: %v", g.name, note.Err); h.err == nil {
			s.do(note)
		}
		h.err, h.probedAt = note.Err, s.now
	}
	h.probes++
	if h.probeAt = s.now.Add(min(backOff(firstRetry, h.probes), longestProbe)); g.baking {
		h.probeAt = earliest(h.probeAt, s.now.Add(bakeGap))
	}
}

// release has the rest of a batch that health_cmd has refused tried again, now that one of its files has changed.
func (s *State) release(g *group, batch uint64) {
	free := func(rejections []rejection) (freed bool) {
		for i, r := range rejections {
			if r.by == byHealth && r.batch == batch && r.retries < mostRetries && !r.retry {
				rejections[i].retry, freed = true, true
			}
		}
		return freed
	}
	for _, st := range g.steps {
		for _, rejections := range st.inherited {
			free(rejections)
		}
		for _, t := range st.sortedTroubled() {
			switch {
			case !free(t.rejections) || t.state != idle || g.policy.HealthCmd == "":
			case st.wake != nil && st.wake.along: // its newer keys may be the cure
				st.ask(s, work{targets: []*target{t}})
			default:
				st.join(s, work{targets: []*target{t}})
				g.rescan = true
			}
		}
		st.remember(s)
	}
}

// mayBeCulprit reports whether st has a content that health_cmd has refused. It is then rendered although a
// dependency was refused too, since only that shows whether the batch has changed.
func (st *step) mayBeCulprit() bool {
	refused := func(r rejection) bool { return r.by == byHealth && !r.retry }
	for _, rejections := range st.inherited {
		if slices.ContainsFunc(rejections, refused) {
			return true
		}
	}
	for t := range st.troubled {
		if slices.ContainsFunc(t.rejections, refused) {
			return true
		}
	}
	return false
}
