//go:build minimal && !metrics

package main

import (
	"context"
	"errors"

	"github.com/confd/confd/resource/status"
)

var errNoMonitor = errors.New("this build leaves out -metrics-addr; use the full build, or build with -tags minimal,metrics")

func (d *daemon) monitor() (stop func(), err error) {
	if d.MetricsAddr != "" {
		return nil, errNoMonitor
	}
	return func() {}, nil
}

func (*app) statusByHTTP(context.Context) (status.Report, error) {
	return status.Report{}, errNoMonitor
}
