package schedule

import (
	"time"

	"github.com/confd/confd/resource/internal/plan"
)

// While changes keep coming, the gap between rounds triples from firstGap to longestGap.
const (
	firstGap   = 100 * time.Millisecond
	longestGap = time.Second
)

// pacer decides when the changes that a group has seen go out.
type pacer struct {
	plan.Pacing
	gap                     time.Duration
	lastRound, lastReload   time.Time
	firstChange, lastChange time.Time // of those that are waiting
	// busy says that a round of changes is under way.
	busy bool
}

func (p *pacer) changed(now time.Time) {
	if p.firstChange.IsZero() {
		p.firstChange = now
		if !p.busy && now.Sub(p.lastRound) >= 2*p.gap {
			p.gap = 0 // the storm is over
		}
	}
	p.lastChange = now
}

// changesDue returns when the waiting changes may go out.
func (p *pacer) changesDue() time.Time {
	if p.firstChange.IsZero() {
		return time.Time{}
	}
	due, maxWait := p.lastRound.Add(p.gap), p.MaxWait
	if p.Debounce > 0 {
		due = p.lastChange.Add(p.Debounce)
		if maxWait == 0 {
			maxWait = 4 * p.Debounce
		}
	}
	if limit := p.firstChange.Add(maxWait); maxWait > 0 && limit.Before(due) {
		return limit
	}
	return due
}

// allowed postpones a round that is due at t until a reload may follow the last.
func (p *pacer) allowed(t time.Time) time.Time {
	if next := p.lastReload.Add(p.MinReloadInterval); next.After(t) {
		return next
	}
	return t
}

func (p *pacer) roundBegan() { p.firstChange, p.busy = time.Time{}, !p.firstChange.IsZero() }

func (p *pacer) roundEnded(now time.Time) {
	if p.busy {
		p.gap = min(max(3*p.gap, firstGap), longestGap)
		p.lastRound, p.busy = now, false
	}
}
