package main

import (
	"context"
	"fmt"
	"os"
	"reflect"
	"slices"

	"github.com/confd/confd/internal/settings"
	"github.com/confd/confd/resource"
)

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// reconfigure reads the config file again. If it is broken, the last good settings stay.
func (d *daemon) reconfigure(ctx context.Context) {
	next, warnings, err := d.reread()
	d.listener.follow(next)
	if err == nil && d.refused != nil && reflect.DeepEqual(next, *d.refused) {
		return // trying again takes seconds, which the edit of a template should not wait for
	}
	d.refused = nil
	if err == nil && !reflect.DeepEqual(next, d.Settings) {
		for _, warning := range warnings {
			d.log.Warn(warning)
		}
		if err = errStrict; !next.Strict || len(warnings) == 0 {
			err = d.adopt(ctx, next)
		}
		if err != nil {
			d.refused = &next
		}
	}
	fault := ""
	if err != nil && ctx.Err() == nil {
		fault = fmt.Sprintf("Cannot use the new settings, so confd keeps the previous ones: %v", err)
		d.log.Error(fault)
	}
	d.configFault.Store(fault)
}

// reread returns the settings as they are now, but for those that only a start can change.
func (d *daemon) reread() (settings.Settings, []string, error) {
	if !isFile(d.ConfigFile) {
		if d.fromFile {
			return d.Settings, nil, fmt.Errorf("%s no longer exists; restore it, or create an empty file", d.ConfigFile)
		}
		return d.Settings, nil, nil // a pipe has nothing more to give
	}
	d.fromFile = true
	next, warnings, err := settings.Load(d.args, os.Environ())
	if err != nil {
		return next, nil, err
	}
	for name, changed := range map[string]bool{
		"onetime": next.Onetime, "log_format": next.LogFormat != d.LogFormat, "metrics_addr": next.MetricsAddr != d.MetricsAddr,
		"host_id": next.HostID != d.HostID, "program_env": !slices.Equal(next.ProgramEnv, d.ProgramEnv),
	} {
		if changed {
			d.log.Warn(fmt.Sprintf("%s: the new %s takes effect at the next start", d.ConfigFile, name))
		}
	}
	if next.Onetime {
		next.Watch = d.Watch
	}
	next.Onetime, next.LogFormat, next.MetricsAddr, next.Program, next.Wait = false, d.LogFormat, d.MetricsAddr, d.Program, d.Wait
	next.HostID, next.ProgramEnv = d.HostID, d.ProgramEnv
	return next, warnings, nil
}

// adopt changes over to the settings, unless they fail where the present ones work.
func (d *daemon) adopt(ctx context.Context, next settings.Settings) error {
	same := next
	if same.LogLevel = d.LogLevel; reflect.DeepEqual(same, d.Settings) {
		d.Settings = next
		d.level.Set(next.LogLevel)
		return nil
	}
	opts, err := d.options(next, d.opts)
	if err != nil {
		return err
	}
	if next.Confdir != d.Confdir && len(next.ProgramEnv) > 0 { // or Try would let the files go unnoticed
		if err := resource.CheckConfdir(next.Confdir); err != nil {
			return err
		}
	}
	if err := d.openSources(ctx, d.feed, opts.Sources); err != nil {
		return err
	}
	if !reflect.DeepEqual(next.Sources, d.Sources) || next.Confdir != d.Confdir {
		if err := d.runner.Try(ctx, opts); err != nil {
			return err
		}
	}
	d.log.Info("Using the new settings from " + d.ConfigFile)
	if next.Confdir != d.Confdir {
		d.edits.close()
		d.edits = watchEdits(next, d.log)
		opts.Settled = d.edits.settled
	}
	d.runner.Configure(opts)
	d.Settings, d.opts = next, opts
	d.level.Set(next.LogLevel)
	return nil
}
