package main

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/confd/confd/internal/control"
	"github.com/confd/confd/internal/display"
	"github.com/confd/confd/resource/status"
)

// status is the command of that name.
func (a *app) status() (int, error) {
	ctx, ask := context.Background(), a.statusBySocket
	if a.MetricsAddr != "" {
		ask = a.statusByHTTP
	}
	report, err := ask(ctx)
	if err != nil && a.MetricsInFile {
		// The failure stands, since the address may be that of another confd than this confdir's.
		if answer, failure := a.ask(ctx, control.Request{Verb: control.Status}); failure == nil {
			err = cmp.Or(a.printStatus(answer.Report), err)
		}
	}
	if err != nil {
		return 0, err
	}
	if a.Wait > 0 && report.Ready || a.Wait == 0 && report.Healthy() {
		return 0, a.printStatus(report)
	}
	return exitFailure, a.printStatus(report)
}

func (a *app) printStatus(r status.Report) error {
	return a.print(display.Status(r, time.Now()), display.Listed(r))
}

func (a *app) statusBySocket(ctx context.Context) (status.Report, error) {
	request := control.Request{Verb: control.Status}
	report, err := control.AwaitReady(ctx, a.Wait, func(ctx context.Context) (status.Report, error) {
		answer, err := a.askDaemon(ctx, request)
		return answer.Report, err
	}, func(error) bool { return false })
	if none, ok := errors.AsType[absent](err); ok {
		answer, err := a.askState(ctx, request, none)
		return answer.Report, err
	}
	return report, err
}
