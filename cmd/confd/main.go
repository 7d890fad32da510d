// Command confd keeps config files in step with a key-value store.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/logging"
	"github.com/confd/confd/internal/settings"
	"github.com/confd/confd/resource"
	"github.com/confd/confd/template"
)

const (
	exitFailure = 1
	exitUsage   = 2

	// watchPoll is how often -watch reads a store that cannot be watched, unless -interval says.
	watchPoll = 30 * time.Second
)

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) int {
	s, warnings, err := settings.Load(args, os.Environ())
	log := logging.New(os.Stderr, s.LogLevel)
	for _, warning := range warnings {
		log.Warn(warning)
	}
	switch {
	case errors.Is(err, settings.ErrUsage):
		fmt.Fprintln(os.Stderr, "confd:", err)
		return exitUsage
	case err != nil:
	case s.Help:
		settings.Usage(os.Stdout)
	case s.Version:
		fmt.Println(versionLine())
	default:
		ctx, stop := stopOnSignal(log)
		defer stop()
		err = serve(ctx, s, log)
	}
	if err != nil {
		log.Log(context.Background(), logging.LevelFatal, err.Error())
		return exitFailure
	}
	return 0
}

// serve applies the resources, once or until ctx ends.
func serve(ctx context.Context, s settings.Settings, log *slog.Logger) error {
	// Caught from the start, since a SIGHUP that is not caught ends the process.
	hangups := make(chan os.Signal, 1)
	if !s.Onetime {
		signal.Notify(hangups, syscall.SIGHUP)
		defer signal.Stop(hangups)
	}
	log.Info("Backend set to " + s.Backend)
	log.Info("Starting confd")
	opts, err := options(s, log)
	if err != nil {
		return err
	}
	backend, err := openBackend(ctx, s, log)
	if err != nil {
		return err
	}
	defer backend.Close()
	runner := resource.NewRunner(backends.NewFeed(backend, log), opts)
	if s.Onetime {
		return runner.Once(ctx)
	}

	interval := s.Interval
	if _, watches := backend.(backends.Watcher); s.Watch && !watches {
		if !s.IntervalSet {
			interval = watchPoll
		}
		log.Info(fmt.Sprintf("The %s backend cannot watch, so it is polled every %s; -interval changes that", s.Backend, interval))
	}
	defer onEach(hangups, func() {
		log.Info("Captured SIGHUP: reading the resources and the store again")
		runner.Reload()
	})()
	runner.Run(ctx, s.Watch, interval)
	return nil
}

func options(s settings.Settings, log *slog.Logger) (resource.Options, error) {
	opts := resource.Options{
		Confdir: s.Confdir, Prefix: s.Prefix, Noop: s.Noop, SyncOnly: s.SyncOnly, KeepStageFile: s.KeepStageFile,
		ShutdownTimeout: s.ShutdownTimeout, Log: log,
		Pacing: resource.Pacing{Debounce: s.Debounce, MaxWait: s.MaxWait, MinReloadInterval: s.MinReloadInterval},
	}
	var err error
	if s.SecretKeyring != "" {
		opts.Template.Keyring, err = template.LoadKeyring(s.SecretKeyring)
	}
	return opts, err
}
