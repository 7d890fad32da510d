package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/confd/confd/internal/control"
	"github.com/confd/confd/internal/settings"
	"github.com/confd/confd/internal/statedir"
	"github.com/confd/confd/resource"
	"github.com/confd/confd/resource/status"
)

const (
	inMemory = "confd keeps its state in memory, so this change is lost when confd stops; see confd's log for the reason"
	moved    = "confd's settings now name a different state directory, so this change is lost when confd restarts"
)

// address is what decides where the commands look for a daemon.
type address struct {
	statedir.Place
	noop bool
}

func addressOf(s settings.Settings) address {
	return address{statedir.Of(s.StateDir, s.Confdir), s.Noop}
}

// listener keeps a daemon within reach of the commands.
type listener struct {
	log *slog.Logger
	// first is the address at the start, and latest the one that the settings have since led to.
	first, latest         address
	stopFirst, stopLatest func()

	mu     sync.Mutex
	target control.Target
}

// listen answers from the state until handOver. Without a socket the daemon still does its work.
func (a *app) listen(state *resource.State, locked string) *listener {
	at := addressOf(a.Settings)
	l := &listener{log: a.log, first: at, latest: at, stopLatest: func() {}, target: starting{stopped{state}}}
	caveat := inMemory
	if locked != "" {
		var err error
		if l.stopFirst, err = control.Serve(statedir.SocketIn(locked), l.current, ""); err == nil {
			return l
		}
		a.log.Info(fmt.Sprintf("Using a temporary directory for the control socket: %v", err))
		caveat = ""
	}
	l.stopFirst = l.serveSpare(at, caveat)
	return l
}

func (l *listener) serveSpare(at address, caveat string) (stop func()) {
	path, err := at.SpareSocket(at.noop)
	if err == nil {
		stop, err = control.Serve(path, l.current, caveat)
	}
	if err != nil {
		l.log.Warn(fmt.Sprintf("confd status, history, rollback, pause and resume cannot reach this confd: %v", err))
		return func() {}
	}
	return stop
}

// follow also answers where the commands look under these settings, even if the daemon has refused them.
func (l *listener) follow(s settings.Settings) {
	at := addressOf(s)
	if at == l.latest {
		return
	}
	l.stopLatest()
	l.latest, l.stopLatest = at, func() {}
	switch {
	case at.Place != l.first.Place:
		l.log.Warn(fmt.Sprintf("The state directory changes to %s at the next start. To keep the history and pauses, stop confd and move %s there", at.Folder(), l.first.Folder()))
		l.stopLatest = l.serveSpare(at, moved)
	case l.first.noop && !at.noop:
		l.log.Warn("The history and pauses are kept in memory until the next start, since confd started with -noop")
		l.stopLatest = l.serveSpare(at, inMemory)
	}
}

func (l *listener) close() {
	l.stopLatest()
	l.stopFirst()
}

func (l *listener) current() control.Target {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.target
}

// handOver has the runner answer from now on.
func (l *listener) handOver(d *daemon) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.target = running{d.runner, d.report}
}

// running is a daemon as the commands see it.
type running struct {
	*resource.Runner
	report func() status.Report
}

func (r running) Status() status.Report { return r.report() }

// starting is a daemon that is still opening its stores.
type starting struct{ stopped }

func (s starting) Status() status.Report {
	r := s.stopped.Status()
	r.Stopped, r.Problems = false, []string{"confd is starting, and has not connected to its stores yet"}
	return r
}

func (starting) Rollback(context.Context, string, uint64) (status.Change, error) {
	return status.Change{}, errors.New("confd is starting; try again in a moment")
}
