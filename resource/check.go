package resource

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/confd/confd/internal/mirror"
	"github.com/confd/confd/internal/shell"
	"github.com/confd/confd/resource/internal/command"
	"github.com/confd/confd/resource/internal/input"
	"github.com/confd/confd/resource/internal/plan"
	"github.com/confd/confd/resource/internal/render"
	"github.com/confd/confd/resource/internal/spec"
	"github.com/confd/confd/resource/status"
)

// Check is how a file has stood up to its output_format and its check_cmd.
type Check struct {
	// Ran says that it has a check_cmd.
	Ran bool
	Err error
	// Output is what a check_cmd that failed has printed, with the secrets masked.
	Output []string
}

// Check checks each of the files. It touches no dest and reloads nothing.
func (r *Rendering) Check(ctx context.Context) ([]Check, error) {
	return checkFiles(ctx, r.opts, r.input, r.Files, nil)
}

// Unverified returns the verify_cmds of the files. Check cannot run them, since they judge what is installed.
func (r *Rendering) Unverified() (lines []string) {
	for _, f := range r.Files {
		if line := spec.Setting(f.resource.Shared, "verify_cmd", ""); line != "" && !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return lines
}

// Check sets the Result of each file in the previews of the last run. It touches no dest and reloads nothing.
func (r *Runner) Check(ctx context.Context, previews []Preview) error {
	var files []File
	var results []*PreviewFile
	var removed []string
	for _, p := range previews {
		for i, f := range p.Files {
			if f.Removed {
				removed = append(removed, f.path)
				continue
			}
			files = append(files, File{Dest: f.Dest, Path: f.path, Content: f.New, Mode: f.NewAttrs.Mode, resource: f.resource})
			results = append(results, &p.Files[i])
		}
	}
	checks, err := checkFiles(ctx, r.opts, r.input, files, removed)
	for i, c := range checks {
		results[i].Result = c
	}
	block(r.loaded.plan, previews)
	return err
}

// block marks the files that would not be installed because a file of their bundle, or of a dependency, fails its check.
func block(p plan.Plan, previews []Preview) {
	stepOf, failed := map[*spec.Resource]*plan.Step{}, map[*plan.Step]string{}
	for _, step := range p.Steps {
		for _, s := range step.Resources {
			stepOf[s] = step
		}
	}
	for _, preview := range previews {
		for _, f := range preview.Files {
			if step := stepOf[f.resource]; f.Result.Err != nil && failed[step] == "" {
				failed[step] = f.Dest
			}
		}
	}
	for _, preview := range previews {
		for i, f := range preview.Files {
			step := stepOf[f.resource]
			if step == nil || f.Result.Err != nil {
				continue
			}
			if dest := failed[step]; dest != "" && len(step.Resources) > 1 {
				preview.Files[i].Blocked = fmt.Errorf("it is in a bundle with %s, which fails its check", dest)
			} else if at := slices.IndexFunc(step.After, func(before *plan.Step) bool { return failed[before] != "" }); at >= 0 {
				preview.Files[i].Blocked = fmt.Errorf("it depends on %s, which fails its check", failed[step.After[at]])
			}
		}
	}
}

// checkFiles runs the commands in a mirror, where each finds the other new files, and those that stay, beside its own.
func checkFiles(ctx context.Context, opts Options, in *input.Input, files []File, removed []string) ([]Check, error) {
	checks, contents := make([]Check, len(files)), map[string][]byte{}
	for i, f := range files {
		checks[i].Err, contents[f.Path] = f.CheckFormat(), f.Content
		checks[i].Ran = checks[i].Err == nil && f.resource.Check != nil
	}
	if !slices.ContainsFunc(checks, func(c Check) bool { return c.Ran }) {
		return checks, nil
	}
	m, err := mirror.New(contents, removed)
	if err != nil {
		return nil, fmt.Errorf("cannot create a temporary directory for check_cmd: %w; set TMPDIR to a writable directory", err)
	}
	defer m.Remove()
	commands := command.Runner{Log: opts.log(), Shell: shell.Run, Mask: in.Secrets.Mask, Kill: ctx}
	var running errgroup.Group
	running.SetLimit(render.ParallelChecks)
	for i, f := range files {
		if !checks[i].Ran {
			continue
		}
		running.Go(func() error {
			s := f.resource
			staged, err := m.Stage(f.Path, f.Content, f.Mode)
			if err != nil {
				return fmt.Errorf("cannot stage %s for its check_cmd: %w", f.Dest, err)
			}
			defer staged.Discard()
			cmd, err := s.Check.Command(staged.Path)
			if cmd.Timeout = s.CheckTimeout; err == nil {
				cmd.Env = append(opts.Template.Machine.Environ(), cmd.Env...)
				err = commands.Run(ctx, status.Check, s.CheckCmd, cmd)
			}
			if err != nil {
				checks[i].Err, checks[i].Output = fmt.Errorf("%s: %w", s.At("check_cmd"), err), commands.Output(err)
			}
			return ctx.Err()
		})
	}
	return checks, running.Wait()
}
