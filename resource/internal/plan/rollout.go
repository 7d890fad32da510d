package plan

import (
	"cmp"
	"slices"

	"github.com/confd/confd/resource/internal/spec"
)

// Rollout is the groups that share the name of one.
type Rollout struct {
	spec.Rollout
	Groups []*Group
}

// Resources returns those of its groups that read the source which it stages.
func (r Rollout) Resources() (resources []*spec.Resource) {
	for _, g := range r.Groups {
		for _, st := range g.Steps {
			for _, s := range st.Resources {
				if _, staged := s.Staged(r.Rollout); staged && !s.IsEnvironment() {
					resources = append(resources, s)
				}
			}
		}
	}
	return resources
}

// Rollouts returns those of p.
func (p Plan) Rollouts() (all []Rollout) {
	for _, g := range p.Groups {
		if i := slices.IndexFunc(all, func(r Rollout) bool { return r.Rollout == g.Policy.Rollout }); i >= 0 {
			all[i].Groups = append(all[i].Groups, g)
		} else if g.Policy.Rollout.Name != "" {
			all = append(all, Rollout{g.Policy.Rollout, []*Group{g}})
		}
	}
	return all
}

// clashingRollouts returns the groups that share the name of a rollout, but not its settings.
func clashingRollouts(groups []*Group, members map[*Group][]*spec.Resource, p *spec.Problems) (refused []*Group) {
	byName := map[string][]*Group{}
	for _, g := range groups {
		byName[g.Policy.Rollout.Name] = append(byName[g.Policy.Rollout.Name], g)
	}
	for _, g := range groups {
		named := byName[g.Policy.Rollout.Name]
		if named[0] != g || !slices.ContainsFunc(named, func(other *Group) bool { return other.Policy.Rollout != g.Policy.Rollout }) {
			continue
		}
		var setters []*spec.Resource
		for _, g := range named {
			setters = append(setters, slices.DeleteFunc(slices.Clone(members[g]), func(s *spec.Resource) bool { return !s.Sets("rollout") })...)
		}
		p.Errorf("%s: the rollout %s has conflicting settings, so its reload groups do not run; make the [rollout] tables identical, or give them different names", places(setters, "rollout"), g.Policy.Rollout.Name)
		refused = append(refused, named...)
	}
	return refused
}

// refuseTornRollouts stops the whole of a rollout that lacks a resource. The rest would read
// fewer keys, and so have a record of its own and take every change as its canary.
func refuseTornRollouts(steps []*Step, members map[*Group][]*spec.Resource, p *spec.Problems) {
	torn, anyName := map[string]string{}, ""
	for again := true; again; {
		again = false
		for _, st := range steps {
			if !st.refused {
				continue
			}
			for _, s := range members[st.Group] {
				if name := spec.Setting(s.Shared, "rollout", spec.Rollout{}).Name; name != "" && torn[name] == "" {
					torn[name] = st.Files()
				} else if slices.Contains(s.LostGuards, "rollout") {
					anyName = s.File
				}
			}
		}
		for _, st := range steps {
			switch name := st.Group.Policy.Rollout.Name; {
			case st.refused:
			case name != "" && cmp.Or(torn[name], anyName) != "":
				st.refused, again = true, true
				p.Errorf("%s: it does not run, since the rollout %s needs all of its resources and %s has an error", st.Files(), name, cmp.Or(torn[name], anyName))
			case slices.ContainsFunc(st.After, func(dep *Step) bool { return dep.refused }):
				st.refused, again = true, true
				p.Errorf("%s: it does not run, since it depends on a resource that cannot run", st.Files())
			}
		}
	}
}
