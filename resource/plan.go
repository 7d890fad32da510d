package resource

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/confd/confd/internal/shell"
)

// step is what applies as a whole: one resource, or a bundle.
type step struct {
	specs []*spec
	group *groupPlan
	// after has every step that it depends on, directly or not.
	after []*step
	// wave is the length of its longest chain of dependencies within its group.
	wave int
	// rank is its place in the plan's order.
	rank int
	// refused says that it, or something that it needs, is at fault.
	refused bool
}

// groupPlan is the steps that share a reload.
type groupPlan struct {
	key    string
	policy policy
	steps  []*step
	// circular says that it depends on a group that, at some remove, depends on it.
	circular bool
}

// plan is how a set of resources runs. It leaves out those that cannot.
type plan struct {
	steps  []*step      // in the order of a -onetime run
	groups []*groupPlan // in the order of their last steps
	// refused has the resources that are left out for a fault.
	refused []*spec
}

func newPlan(specs []*spec, defaults Pacing, p *problems) plan {
	specs = dropClashes(specs, p)
	names := newNames(specs)
	steps := bundle(specs, names, p)
	stepOf := map[*spec]*step{}
	groups := map[string]*groupPlan{}
	var inOrder []*groupPlan
	members := map[*groupPlan][]*spec{}
	for _, st := range steps {
		key := st.groupKey(p)
		if groups[key] == nil {
			groups[key] = &groupPlan{key: key}
			inOrder = append(inOrder, groups[key])
		}
		st.group = groups[key]
		members[st.group] = append(members[st.group], st.specs...)
		for _, s := range st.specs {
			stepOf[s] = st
		}
	}
	for _, g := range inOrder {
		var refused []*spec
		g.policy, refused = mergePolicy(members[g], defaults, p)
		for _, s := range refused {
			stepOf[s].refused = true
		}
	}
	linkDependencies(steps, stepOf, names, p)

	var result plan
	for _, st := range steps {
		if st.refused {
			result.refused = append(result.refused, st.specs...)
		}
	}
	result.steps = runOrder(slices.DeleteFunc(steps, func(st *step) bool { return st.refused }))
	for i, st := range result.steps {
		st.rank = i
		st.group.steps = append(st.group.steps, st)
	}
	for _, st := range result.steps {
		if st == st.group.steps[len(st.group.steps)-1] {
			st.group.circular = st.group.reaches(st.group, map[*groupPlan]bool{})
			result.groups = append(result.groups, st.group)
		}
	}
	return result
}

// dropClashes keeps, of the resources that write one file, the last. That gives the
// original confd's bytes without rewriting the file twice on every pass.
func dropClashes(specs []*spec, p *problems) []*spec {
	realDirs := map[string]string{}
	writers := map[string]*spec{}
	dropped := map[*spec]bool{}
	for _, s := range specs {
		if s.err != nil {
			continue
		}
		dir, name := filepath.Split(s.destPath)
		if realDirs[dir] == "" {
			resolved, _ := filepath.EvalSymlinks(dir) // it may not exist yet
			realDirs[dir] = cmp.Or(resolved, dir)
		}
		dest := filepath.Join(realDirs[dir], name)
		if s.each != nil { // different folders of keys may well fill one folder of files
			dest += "\x00" + path.Join(s.scope.Prefix, s.each.folder)
		}
		if earlier := writers[dest]; earlier != nil {
			dropped[earlier] = true
			p.warnf("%s: %s is also the dest of %s, which is therefore skipped; give each resource its own dest",
				s.at("dest"), s.dest, earlier.at("dest"))
			p.clashes = append(p.clashes, p.warnings[len(p.warnings)-1])
		}
		writers[dest] = s
	}
	return slices.DeleteFunc(slices.Clone(specs), func(s *spec) bool { return dropped[s] })
}

// groupKey says which group the step belongs to. A bundle's members go where the
// one that names a group or a reload goes.
func (st *step) groupKey(p *problems) string {
	var reloads, verifies []string
	for _, s := range st.specs {
		if s.reloadGroup != "" {
			reloads = append(reloads, "group "+s.reloadGroup)
		} else if how := reloadOf(s.shared); how != (reloader{}) {
			key := fmt.Sprintf("reload %#v", how)
			if shell.NamesDest(how.cmd) {
				key += " for " + st.specs[0].file
			}
			reloads = append(reloads, key)
		} else if line := setting(s.shared, "verify_cmd", ""); line != "" {
			verifies = append(verifies, "verify "+line)
		}
	}
	own := "file " + st.specs[0].file
	if len(slices.Compact(slices.Clone(reloads))) > 1 {
		st.refused = true
		p.errorf("%s: one bundle is in several reload groups, so it does not run; give its resources one reload_cmd or reload_group", st.files())
		return "refused " + own
	}
	return append(append(reloads, verifies...), own)[0]
}

func (st *step) files() string {
	var files []string
	for _, s := range st.specs {
		files = append(files, s.file)
	}
	return strings.Join(files, ", ")
}

// signature differs between two plans of a group if a running group would have to change.
func (g *groupPlan) signature() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%q %+v %t", g.key, g.policy, g.circular)
	for _, st := range g.steps {
		// An unchanged file keeps its spec from one load to the next.
		fmt.Fprint(&b, "\n")
		for _, s := range st.specs {
			fmt.Fprintf(&b, "%p ", s)
		}
		for _, dep := range st.after {
			for _, s := range dep.specs {
				fmt.Fprintf(&b, "<%p ", s)
			}
		}
	}
	return b.String()
}
