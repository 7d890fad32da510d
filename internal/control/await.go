package control

import (
	"context"
	"time"

	"github.com/confd/confd/resource/status"
)

const (
	pollEvery = 200 * time.Millisecond
	// lastTry is the time for a try that begins as the wait runs out.
	lastTry = 2 * time.Second
)

// AwaitReady calls fetch until its report is ready, its error is hopeless or the wait is over,
// and returns the last result. With no wait it calls it once.
func AwaitReady(ctx context.Context, wait time.Duration, fetch func(context.Context) (status.Report, error), hopeless func(error) bool) (status.Report, error) {
	if wait <= 0 {
		return fetch(ctx)
	}
	for deadline := time.Now().Add(wait); ; {
		try, cancel := context.WithTimeout(ctx, max(lastTry, time.Until(deadline)))
		report, err := fetch(try)
		if cancel(); ctx.Err() == nil && (report.Ready || hopeless(err) || time.Until(deadline) <= 0) {
			return report, err
		}
		select {
		case <-ctx.Done():
			return status.Report{}, context.Cause(ctx)
		case <-time.After(min(pollEvery, time.Until(deadline))):
		}
	}
}
