package resource

import "time"

// Pacing says how a group spaces its reloads. The zero value folds storms by itself.
type Pacing struct {
	// Debounce waits for this much quiet after a change, in place of the automatic pacing.
	Debounce time.Duration
	// MaxWait is the longest that a change waits for quiet. Zero means four times Debounce.
	MaxWait time.Duration
	// MinReloadInterval postpones a reload until this long after the last.
	MinReloadInterval time.Duration
}

// While changes keep coming, the gap between rounds triples from firstGap to longestGap.
const (
	firstGap   = 100 * time.Millisecond
	longestGap = time.Second
)

// pacer decides when the changes that a group has seen go out.
type pacer struct {
	Pacing
	gap                     time.Duration
	lastRound, lastReload   time.Time
	firstChange, lastChange time.Time // of those that are waiting
}

func (p *pacer) changed(now time.Time) {
	if p.firstChange.IsZero() {
		p.firstChange = now
		if now.Sub(p.lastRound) >= 2*p.gap {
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

func (p *pacer) roundEnded(now time.Time) {
	if !p.firstChange.IsZero() {
		p.gap = min(max(3*p.gap, firstGap), longestGap)
		p.lastRound, p.firstChange = now, time.Time{}
	}
}
