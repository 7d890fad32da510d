package resource

import (
	"fmt"
	"slices"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/resource/internal/render"
	"github.com/confd/confd/resource/internal/state"
	"github.com/confd/confd/resource/status"
)

// postpone leaves to the daemon the steps whose last change health_cmd has refused. Their keys may be
// as bad as before although the content differs, and only a running program can show that.
func (p *pass) postpone() {
	if p.opts.Program == nil || !p.unstarted {
		return
	}
	for _, w := range p.workers {
		rejections := p.kept.folder.Rejections(w.step.Resources[0].Name)
		i := slices.IndexFunc(rejections, func(r state.Rejection) bool { return r.Step == status.Health })
		if i < 0 || p.policies[w.step.Group].HealthCmd != "" || slices.ContainsFunc(p.workers, func(other *worker) bool {
			return (other == w || !other.environment && slices.Contains(other.step.After, w.step)) && !render.CanRestore(other.setup)
		}) {
			continue
		}
		p.postponed[w] = fmt.Errorf("its last change was rejected (%s), so no new change is installed until the program runs and health_cmd can check it", rejections[i].Error)
	}
	p.withhold()
}

func (p *pass) withhold() {
	for w, err := range p.postponed {
		w.readings[0] = backends.Reading{Err: err, Partial: true}
	}
}
