package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/confd/confd/internal/child"
	"github.com/confd/confd/internal/shell"
	"github.com/confd/confd/resource/internal/command"
	"github.com/confd/confd/resource/status"
)

// Program is the service that confd supervises.
type Program interface {
	Signal(ctx context.Context, sig os.Signal) error
	Restart(ctx context.Context) error
}

// Verify runs verify_cmd.
func (m *Machine) Verify(ctx context.Context, dests []string) error {
	m.Running(status.Verify)
	line := m.Policy.VerifyCmd
	return m.Commands.Run(ctx, status.Verify, line, command.WithFiles(line, m.Policy.VerifyTimeout, dests))
}

// Health runs health_cmd.
func (m *Machine) Health(ctx context.Context, limit time.Duration) error {
	m.Running(status.Health)
	return m.Commands.Run(ctx, status.Health, m.Policy.HealthCmd, shell.Command{Line: m.Policy.HealthCmd, Timeout: limit})
}

// Reload runs reload_cmd, once for each dest if it names one, or sends reload_signal.
func (m *Machine) Reload(ctx context.Context, dests []string) (failed []string, err error) {
	m.Running(status.Reload)
	if !shell.NamesDest(m.Policy.Reload.Cmd) {
		if err := m.reload(ctx, dests); err != nil {
			return dests, err
		}
		return nil, nil
	}
	for _, dest := range dests {
		// What has hung once would hang for each of the others too.
		if undecided(err) {
			failed = append(failed, dest)
		} else if next := m.reload(ctx, []string{dest}); next != nil {
			failed, err = append(failed, dest), cmp.Or(err, next)
		}
	}
	return failed, err
}

func (m *Machine) reload(ctx context.Context, dests []string) (err error) {
	how := m.Policy.Reload
	if how.Cmd != "" {
		c, named := command.WithFiles(how.Cmd, m.Policy.ReloadTimeout, dests), shell.WithDest(how.Cmd, dests[0])
		c.Line, c.Env, c.Prompts = named.Line, append(c.Env, named.Env...), m.Policy.Prompts
		return m.Commands.Run(ctx, status.Reload, how.Cmd, c)
	}
	ctx, cancel := m.Commands.Context(ctx)
	defer cancel()
	switch {
	case how.PIDFile != "":
		err = child.SignalPIDFile(how.PIDFile, how.Signal)
	case m.Program == nil:
		err = errors.New("there is no process to signal; set pid_file, or give confd the program after --")
	case how.Restart:
		err = m.Program.Restart(ctx)
	default:
		err = m.Program.Signal(ctx, how.Signal)
	}
	if err != nil {
		return status.During(status.Reload, fmt.Errorf("reload_signal failed: %w", err))
	}
	return nil
}
