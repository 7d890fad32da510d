package main

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// stopOnSignal returns a context that ends at SIGTERM or SIGINT.
func stopOnSignal(log *slog.Logger) (ctx context.Context, stop func()) {
	// A log that nobody reads any more must not end confd between a swap and its reload.
	// Catching the signal, unlike ignoring it, is not inherited by commands.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, os.Interrupt)
	ctx, cancel := context.WithCancel(context.Background())
	stopHandling := onEach(signals, func() {
		log.Info("Captured a signal to stop. Exiting once running commands have finished")
		cancel()
	})
	return ctx, func() {
		stopHandling()
		cancel()
	}
}

// onEach calls handle for each signal until stop is called.
func onEach(signals <-chan os.Signal, handle func()) (stop func()) {
	stopped := make(chan struct{})
	var handler sync.WaitGroup
	handler.Go(func() {
		for {
			select {
			case <-signals:
				handle()
			case <-stopped:
				return
			}
		}
	})
	return func() {
		close(stopped)
		handler.Wait()
	}
}
