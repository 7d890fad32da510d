package apply

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/confd/confd/resource/internal/command"
	"github.com/confd/confd/resource/internal/plan"
	"github.com/confd/confd/resource/status"
)

const (
	healthGap = 250 * time.Millisecond
	// baselineWait is how long the service gets to pass before a change, so that one failure by chance does not leave the change unguarded.
	baselineWait = time.Second
)

var errProgramEnded = status.During(status.Health, errors.New("the program exited after the reload"))

// takeBaseline finds out, before the first file changes, whether health_cmd can judge the change.
func (t *transaction) takeBaseline(ctx context.Context, order Order) {
	if t.Policy.HealthCmd == "" || t.health.Known {
		return
	}
	// The service may still run files that a killed confd had on trial, and must be judged with those that would come back.
	owed := Report{Owed: order.Pending}
	switch t.reload(ctx, &owed, false); {
	case owed.Err != nil && ctx.Err() == nil: // there is nothing to go back to
		t.health = Health{Known: true, Err: owed.Err}
		return
	case len(owed.Tried) > 0:
		order.Recovering = t.Policy.HealthTimeout
	case order.Health.Known:
		t.health = order.Health
		return
	}
	limit := t.Host.Now().Add(max(baselineWait, order.Recovering))
	for t.probe(ctx); t.health.Err != nil && ctx.Err() == nil && t.Host.Now().Before(limit); t.probe(ctx) {
		t.Host.Sleep(healthGap)
	}
	// A stop or an edit that cuts this short must not let the change in unguarded.
	if ctx.Err() != nil {
		t.health.Err = nil
	}
}

func (t *transaction) probe(ctx context.Context) {
	t.health = Health{Known: true, Err: t.Host.Health(ctx, t.Policy.HealthTimeout)}
}

// guarded reports whether the service was healthy before the change.
func (t *transaction) guarded() bool { return t.health.Known && t.health.Err == nil }

// awaitHealth returns nil once health_cmd has passed on every try for plan.HealthyFor.
func (t *transaction) awaitHealth(ctx context.Context) error {
	deadline := t.Host.Now().Add(t.Policy.HealthTimeout)
	for since := (time.Time{}); ; t.Host.Sleep(healthGap) {
		began := t.Host.Now()
		err := t.Host.Health(ctx, max(deadline.Sub(began), plan.HealthyFor))
		switch cause := context.Cause(ctx); {
		case errors.Is(cause, command.ErrProgramEnded):
			return errProgramEnded
		case err == nil && since.IsZero():
			since = began
		case err == nil && began.Sub(since) >= plan.HealthyFor:
			return nil
		case err == nil:
		case cause != nil: // the service may be stopping along with confd
			return fmt.Errorf("%w, and was not tried again: %w", err, context.Canceled)
		case t.Host.Now().Add(plan.HealthyFor).After(deadline):
			return fmt.Errorf("the service did not stay healthy for %s in a row within %s: %w", plan.HealthyFor, t.Policy.HealthTimeout, err)
		default:
			since = time.Time{}
		}
	}
}
