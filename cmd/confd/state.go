package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/confd/confd/internal/statedir"
	"github.com/confd/confd/resource"
)

// A command, or a confd that is stopping, has the lock of a state folder for a moment.
const lockPatience, lockPoll = 5 * time.Second, 100 * time.Millisecond

func (a *app) place() statedir.Place { return statedir.Of(a.StateDir, a.Confdir) }

// daemonState returns the state of a daemon, and its folder if it has locked one.
func (a *app) daemonState(ctx context.Context) (state *resource.State, locked string) {
	folder := a.place().Folder()
	if a.Noop {
		return a.readState(a.usedFolder()), ""
	}
	state, err := resource.OpenState(folder, a.log)
	for began := time.Now(); errors.Is(err, resource.ErrStateBusy) && time.Since(began) < lockPatience && ctx.Err() == nil; {
		time.Sleep(lockPoll)
		state, err = resource.OpenState(folder, a.log)
	}
	if folder == "" {
		err = errors.New("this user has no home directory")
	}
	if err != nil {
		a.log.Warn(fmt.Sprintf("The history and pauses are kept in memory, and will be lost when confd stops: %v; set -state-dir to a writable directory that only this confd uses", err))
		return state, ""
	}
	a.log.Info("Keeping the state in " + folder)
	return state, folder
}

// onceState returns the state for a single pass, or nil. It makes a folder only if one is named.
func (a *app) onceState() *resource.State {
	folder := a.usedFolder()
	if a.StateDir != "" {
		folder = a.place().Folder()
	}
	if folder == "" {
		return nil
	}
	if a.Noop {
		return a.readState(folder)
	}
	state, err := resource.OpenState(folder, a.log)
	if err != nil && !errors.Is(err, resource.ErrStateBusy) {
		a.log.Warn(fmt.Sprintf("This run is not recorded in the history, and ignores any pauses and rejections that it cannot read: %v", err))
	}
	return state
}

// certificateDir returns the folder for the certificates of pkiCert, which is made when there is one to keep.
func (a *app) certificateDir(looking bool) string {
	folder := a.place().Folder()
	if looking {
		folder = a.usedFolder()
	}
	if folder == "" {
		return ""
	}
	return filepath.Join(folder, "certificates")
}

// usedFolder returns the first of the state folders that exists, or "".
func (a *app) usedFolder() string {
	for _, folder := range a.place().Folders() {
		if _, err := os.Stat(folder); err == nil {
			return folder
		}
	}
	return ""
}

func (a *app) readState(folder string) *resource.State {
	if folder == "" {
		state, _ := resource.OpenState("", a.log) // cannot fail without a folder
		return state
	}
	state, err := resource.ReadState(folder, a.log)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		a.log.Warn(fmt.Sprintf("Ignoring the daemon's rejections and holds, which cannot be read: %v", err))
	}
	return state
}
