package plan

import (
	"slices"

	"github.com/confd/confd/resource/internal/spec"
)

// restart is the reload of the program's environment.
var restart = spec.ReloadSignal{Restart: true}

// IsEnvironment reports whether st is the program's environment. It waits for the steps in After,
// but none of them holds it back by failing or by being paused.
func (st *Step) IsEnvironment() bool { return st.Resources[0].IsEnvironment() }

// addEnvironment makes s the last step. It shares the restart of the first group that has one,
// and follows the other files that the program may read as it starts.
func (p *Plan) addEnvironment(s *spec.Resource, defaults Pacing) {
	st := &Step{Resources: []*spec.Resource{s}, Rank: len(p.Steps)}
	if i := slices.IndexFunc(p.Groups, func(g *Group) bool { return g.Policy.Reload == spec.Reload{ReloadSignal: restart} }); i >= 0 {
		st.Group = p.Groups[i]
		p.Groups = slices.Delete(p.Groups, i, i+1)
	} else {
		policy, _ := mergePolicy(nil, defaults, nil)
		policy.Reload.ReloadSignal = restart
		st.Group = &Group{Key: "environment", Name: s.Name, Policy: policy}
	}
	for _, g := range p.Groups {
		// A group that waits for this restart cannot come before it.
		if how := g.Policy.Reload; how.Cmd == "" && how.PIDFile == "" && !g.reaches(st.Group, map[*Group]bool{}) {
			st.After = append(st.After, g.Steps...)
		}
	}
	st.Group.Steps = append(st.Group.Steps, st)
	p.Steps, p.Groups = append(p.Steps, st), append(p.Groups, st.Group)
}
