package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/confd/confd/internal/control"
	"github.com/confd/confd/internal/statedir"
	"github.com/confd/confd/resource"
	"github.com/confd/confd/resource/status"
)

// slowAnswer is how long a command waits before it says what for.
const slowAnswer = 3 * time.Second

// stopped is the state of a daemon that does not run, as the commands see it.
type stopped struct{ *resource.State }

var errNeedsDaemon = errors.New("confd is not running, and a rollback needs the daemon to run the check and the reload; run confd pause, start confd, and then roll back")

func (stopped) Rollback(context.Context, string, uint64) (status.Change, error) {
	return status.Change{}, errNeedsDaemon
}

// absent says that no daemon answers. Denied is the first socket that may have one behind it all the same.
type absent struct{ denied error }

func (absent) Error() string { return control.ErrNoDaemon.Error() }

// ask puts a request to the daemon or, if none runs, to its state.
func (a *app) ask(ctx context.Context, request control.Request) (control.Answer, error) {
	for began := time.Now(); ; time.Sleep(lockPoll) {
		answer, err := a.askDaemon(ctx, request)
		if none, ok := errors.AsType[absent](err); ok {
			answer, err = a.askState(ctx, request, none)
		}
		// What has the lock is a daemon that is about to listen or to end, or -onetime.
		if !errors.Is(err, resource.ErrStateBusy) {
			return answer, err
		}
		if time.Since(began) > lockPatience {
			return answer, fmt.Errorf("%w, but does not answer; if that is confd -onetime, try again after it exits", err)
		}
	}
}

func (a *app) askDaemon(ctx context.Context, request control.Request) (control.Answer, error) {
	// A change has no time limit of its own, so a daemon must first show that it answers.
	first := request
	if request.Changes() {
		first = control.Request{Verb: control.Status}
	}
	var none absent
	for _, socket := range a.place().Sockets(a.Noop && request.Verb == control.Status) {
		client := control.Client(socket)
		answer, err := client.Ask(ctx, first)
		switch {
		case errors.Is(err, control.ErrNoDaemon):
		case errors.Is(err, fs.ErrPermission):
			none.denied = cmp.Or(none.denied, err)
		case err != nil || !request.Changes():
			return answer, err
		default:
			return a.change(ctx, client, request)
		}
	}
	return control.Answer{}, none
}

func (a *app) change(ctx context.Context, client control.Client, request control.Request) (control.Answer, error) {
	slow := time.AfterFunc(slowAnswer, func() {
		a.log.Info(fmt.Sprintf("Waiting for checks, a reload or health_cmd. The %s continues even if this command is interrupted", request.Verb))
	})
	answer, err := client.Ask(ctx, request)
	if slow.Stop(); err == nil && answer.Caveat != "" && request.Verb != control.Resume {
		a.log.Warn(answer.Caveat)
	}
	return answer, err
}

func (a *app) askState(ctx context.Context, request control.Request, none absent) (control.Answer, error) {
	folder, err := a.findState(none)
	if err != nil {
		return control.Answer{}, err
	}
	if err := statedir.BecomeOwner(folder); err != nil {
		return control.Answer{}, err
	}
	open := resource.ReadState
	if request.Verb == control.Pause || request.Verb == control.Resume {
		open = resource.OpenState
	}
	state, err := open(folder, a.log)
	if err != nil {
		return control.Answer{}, err
	}
	defer state.Close()
	return request.Do(ctx, stopped{state})
}

// findState returns the first folder that a confd has used.
func (a *app) findState(none absent) (string, error) {
	folders := a.place().Folders()
	var closed error
	for _, folder := range folders {
		switch _, err := resource.ReadState(folder, nil); {
		case errors.Is(err, fs.ErrNotExist):
		case errors.Is(err, fs.ErrPermission):
			closed = cmp.Or(closed, fmt.Errorf("cannot read %s: %w; run the command as confd's user or as root", folder, fs.ErrPermission))
		default:
			if none.denied != nil {
				a.log.Warn(fmt.Sprintf("Using the state in %s, though another user's confd may be running: %v", folder, none.denied))
			}
			return folder, nil
		}
	}
	if err := cmp.Or(closed, none.denied); err != nil {
		return "", err
	}
	if a.settingsFault != nil {
		a.log.Warn(fmt.Sprintf("The settings have an error, so this command may be looking for confd in the wrong place: %v", a.settingsFault))
	}
	where := "for the confdir " + a.Confdir + " (in " + strings.Join(folders, " or ") + ")"
	if a.StateDir != "" {
		where = "in " + a.StateDir
	}
	return "", fmt.Errorf("found no running confd and no saved state %s, so nothing was done; use the same -confdir or -state-dir as the daemon", where)
}
