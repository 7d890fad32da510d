package resource

import (
	"github.com/confd/confd/resource/internal/render"
	"github.com/confd/confd/resource/internal/schedule"
)

// ProgramEnv returns, as NAME=VALUE, the variables that [Options.ProgramEnv] gives a program which starts now.
// They are whole once Prepare has succeeded. It may be called at any time.
func (r *Runner) ProgramEnv() []string { return r.environment.Entries() }

func isEnvironment(r schedule.Renderer) bool { return r.(*worker).environment }

// doEnvironment carries out an action if it is for the program's environment, which has no files to render.
func (e *engine) doEnvironment(action schedule.Action) (done bool) {
	switch a := action.(type) {
	case schedule.List:
		if done = isEnvironment(a.Renderer); done {
			a.Renderer.(*worker).enqueue(&e.tasks, func() {
				listed := schedule.Listed{Err: schedule.ErrNoHistory}
				if in, ok := a.Input.(render.Input); ok {
					listed = e.environment.List(in.Resources[0], in.Readings[0])
				}
				listed.Renderer = a.Renderer
				e.dispatch(listed)
			})
		}
	case schedule.Render:
		if done = isEnvironment(a.Renderer); done {
			a.Renderer.(*worker).enqueue(&e.tasks, func() {
				rendered := e.environment.Render(a.Requests[0], e.config.Load().ProgramArgs, !e.once)
				rendered.Renderer = a.Renderer
				e.dispatch(rendered)
			})
		}
	case schedule.Settle:
		return isEnvironment(a.Renderer)
	case schedule.Remember: // not even a sum of the values goes to disk
		return a.Step.IsEnvironment()
	}
	return done
}
