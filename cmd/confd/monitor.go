//go:build !minimal || metrics

package main

import (
	"context"

	"github.com/confd/confd/internal/monitor"
	"github.com/confd/confd/resource/status"
)

// monitor serves -metrics-addr, if that is set, until stop is called.
func (d *daemon) monitor() (stop func(), err error) {
	if d.MetricsAddr == "" {
		return func() {}, nil
	}
	server, err := monitor.Serve(d.MetricsAddr, monitor.Source{Report: d.report, Alive: d.runner.Alive, Version: version()}, d.log)
	if err != nil {
		return nil, err
	}
	d.log.Info("Serving /metrics, /health, /ready and /status on " + server.Addr())
	return server.Close, nil
}

func (a *app) statusByHTTP(ctx context.Context) (status.Report, error) {
	return monitor.Ask(ctx, a.MetricsAddr, a.Wait)
}
