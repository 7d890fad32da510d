package resource

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"

	"github.com/confd/confd/internal/child"
	"github.com/confd/confd/internal/shell"
	"github.com/confd/confd/internal/status"
	"github.com/confd/confd/internal/tomlfile"
)

// Program is the service that confd supervises. Several groups may call it at once.
type Program interface {
	Signal(ctx context.Context, sig os.Signal) error
	Restart(ctx context.Context) error
}

// reloadSignal is the value of reload_signal.
type reloadSignal struct {
	signal  os.Signal
	restart bool
}

// reloader is how a service is made to take its files. The zero value does nothing.
type reloader struct {
	cmd string
	reloadSignal
	pidFile string
}

func reloadOf(shared map[string]any) reloader {
	return reloader{setting(shared, "reload_cmd", ""), setting(shared, "reload_signal", reloadSignal{}), setting(shared, "pid_file", "")}
}

// reachable reports whether its pid file names a process that runs.
func (r reloader) reachable() bool {
	return r.pidFile != "" && child.SignalPIDFile(r.pidFile, syscall.Signal(0)) == nil
}

func readSignal(e tomlfile.Entry) (reloadSignal, error) {
	name := e.Literal()
	if name == "" {
		var err error
		if name, err = e.String(); err != nil {
			return reloadSignal{}, err
		}
	}
	if strings.EqualFold(strings.TrimSpace(name), "restart") {
		return reloadSignal{restart: true}, nil
	}
	signal, err := child.ParseSignal(name)
	if err != nil {
		return reloadSignal{}, e.Errorf("reload_signal %v", err)
	}
	return reloadSignal{signal: signal}, nil
}

// checkReload refuses keys that do not go together.
func (s *spec) checkReload() error {
	switch how := reloadOf(s.shared); {
	case how.cmd != "" && how.reloadSignal != reloadSignal{}:
		return s.entries["reload_signal"].Errorf("reload_signal takes the place of reload_cmd; keep one of them")
	case how.pidFile != "" && how.restart:
		return s.entries["pid_file"].Errorf(`confd can restart only the program that it runs; remove pid_file, or name a signal such as "HUP"`)
	case how.pidFile != "" && how.signal == nil:
		return s.entries["pid_file"].Errorf(`pid_file needs reload_signal; add one, such as reload_signal = "HUP"`)
	}
	return nil
}

// reloads reports whether the group has a service to reload. A single pass has no program of its own.
func (g *group) reloads() bool {
	how := g.policy.reload
	return g.commands() && !g.unstarted && (how.cmd != "" || how.pidFile != "" || how != reloader{} && !g.env.once)
}

func (g *group) reloadService(files []string) error {
	how, e := g.policy.reload, g.env
	var err error
	switch {
	case how.cmd != "":
		c := withFiles(how.cmd, g.policy.reloadTimeout, files)
		named := shell.WithDest(how.cmd, files[0])
		c.Line, c.Env = named.Line, append(c.Env, named.Env...)
		return e.run("reload_cmd", how.cmd, c)
	case how.pidFile != "":
		err = child.SignalPIDFile(how.pidFile, how.signal)
	case e.Program == nil:
		err = errors.New("there is no process to signal; set pid_file, or give confd the program after --")
	case how.restart:
		err = e.Program.Restart(e.commands)
	default:
		err = e.Program.Signal(e.commands, how.signal)
	}
	if err != nil {
		return during(status.Reload, fmt.Errorf("reload_signal failed: %w", err))
	}
	return nil
}
