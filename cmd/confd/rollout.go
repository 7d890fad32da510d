package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/display"
	"github.com/confd/confd/resource"
)

// openRetry is the time between two tries to find the store of a rollout.
const openRetry = 2 * time.Second

// steering has the actions that change a rollout, and what each says afterwards.
var steering = map[string]struct {
	act  func(*resource.Rollout, context.Context) error
	done string
}{
	"abort":   {(*resource.Rollout).Abort, "is halted, and the hosts that applied the change will roll back"},
	"retry":   {(*resource.Rollout).Retry, "starts again from the canary"},
	"promote": {(*resource.Rollout).Promote, "skips the rest of this wave's bake time"},
	"release": {(*resource.Rollout).Release, "has released the store's keys to every host at once"},
	"reset":   {(*resource.Rollout).Reset, "was reset, and the store's current keys now count as released"},
}

// rollout is the command of that name.
func (a *app) rollout() (int, error) {
	a.quiet()
	ctx, deadline := context.Background(), time.Now().Add(a.Wait)
	feed := backends.NewFeed(nil, a.log)
	defer feed.Close()
	r, err := a.openRollout(ctx, feed, deadline)
	if err != nil {
		return 0, err
	}
	defer r.Close()
	if a.GatesRollout() {
		return a.rolloutStatus(ctx, r, deadline)
	}
	action := steering[a.Args[0]]
	if err := action.act(r, ctx); err != nil {
		return 0, err
	}
	if !a.JSON {
		return 0, a.print(fmt.Sprintf("The rollout %s %s.\n", display.Printable(r.Name()), action.done), nil)
	}
	fleet, err := r.Status(ctx)
	if err != nil {
		return 0, fmt.Errorf("the %s succeeded, but confd cannot read the rollout's new status: %w", a.Args[0], err)
	}
	return 0, a.print("", fleet)
}

func (a *app) openRollout(ctx context.Context, feed *backends.Feed, deadline time.Time) (*resource.Rollout, error) {
	opts, err := a.options(a.Settings, resource.Options{})
	if err != nil {
		return nil, err
	}
	name := ""
	if len(a.Args) > 1 {
		name = a.Args[1]
	}
	for {
		r, err := resource.OpenRollout(ctx, feed, opts, name)
		if !errors.As(err, new(passing)) || time.Until(deadline) <= 0 {
			return r, err
		}
		time.Sleep(min(openRetry, time.Until(deadline)))
	}
}

func (a *app) rolloutStatus(ctx context.Context, r *resource.Rollout, deadline time.Time) (int, error) {
	fleet, err := r.Await(ctx, time.Until(deadline))
	if err != nil {
		return 0, err
	}
	status := exitUnderWay
	if fleet.Done() {
		status = 0
	} else if fleet.Refused() {
		status = exitHalted
	}
	return status, a.print(display.Fleet(fleet, time.Now()), fleet)
}
