// Package plan decides which resources run, in which groups and in which order.
package plan

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/confd/confd/internal/shell"
	"github.com/confd/confd/resource/internal/spec"
)

// Step is what applies as a whole: one resource, or a bundle.
type Step struct {
	Resources []*spec.Resource
	Group     *Group
	// After has every step that it depends on, directly or not.
	After []*Step
	// Rank is its place in the plan's order.
	Rank int
	// refused says that it, or something that it needs, is at fault.
	refused bool
}

// Group is the steps that share a reload.
type Group struct {
	// Key is the same in every plan that has the group, and Name is for people.
	Key, Name string
	Policy    Policy
	Steps     []*Step
	// Circular says that it depends on a group that, at some remove, depends on it.
	Circular bool
}

// Plan is how a set of resources runs. It leaves out those that cannot.
type Plan struct {
	Steps  []*Step  // in the order of a -onetime run
	Groups []*Group // in the order of their last steps
	// Refused has the resources that are left out for a fault.
	Refused []*spec.Resource
}

// New plans resources, and adds to p why any cannot run.
func New(resources []*spec.Resource, defaults Pacing, p *spec.Problems) Plan {
	if i := slices.IndexFunc(resources, (*spec.Resource).IsEnvironment); i >= 0 {
		result := New(slices.Delete(slices.Clone(resources), i, i+1), defaults, p)
		result.addEnvironment(resources[i], defaults)
		return result
	}
	resources = dropClashes(resources, p)
	names := newNames(resources)
	steps := bundle(resources, names, p)
	stepOf := map[*spec.Resource]*Step{}
	groups := map[string]*Group{}
	var inOrder []*Group
	members := map[*Group][]*spec.Resource{}
	keys := make([]string, len(steps))
	for i, st := range steps {
		keys[i] = st.groupKey(p)
	}
	joinPairs(steps, keys)
	for i, st := range steps {
		key := keys[i]
		if groups[key] == nil {
			groups[key] = &Group{Key: key, Name: cmp.Or(st.Resources[0].ReloadGroup, st.Resources[0].Name)}
			inOrder = append(inOrder, groups[key])
		}
		st.Group = groups[key]
		members[st.Group] = append(members[st.Group], st.Resources...)
		for _, s := range st.Resources {
			stepOf[s] = st
		}
	}
	for _, g := range inOrder {
		var refused []*spec.Resource
		g.Policy, refused = mergePolicy(members[g], defaults, p)
		for _, s := range refused {
			stepOf[s].refused = true
		}
	}
	for _, g := range clashingRollouts(inOrder, members, p) {
		for _, s := range members[g] {
			stepOf[s].refused = true
		}
	}
	linkDependencies(steps, stepOf, names, p)
	refuseTornRollouts(steps, members, p)

	var result Plan
	for _, st := range steps {
		if st.refused {
			result.Refused = append(result.Refused, st.Resources...)
		}
	}
	result.Steps = runOrder(slices.DeleteFunc(steps, func(st *Step) bool { return st.refused }))
	for i, st := range result.Steps {
		st.Rank = i
		st.Group.Steps = append(st.Group.Steps, st)
	}
	for _, st := range result.Steps {
		if st == st.Group.Steps[len(st.Group.Steps)-1] {
			st.Group.Circular = st.Group.reaches(st.Group, map[*Group]bool{})
			result.Groups = append(result.Groups, st.Group)
		}
	}
	return result
}

// dropClashes keeps, of the resources that write one file, the last. That gives the
// original confd's bytes without rewriting the file twice on every pass.
func dropClashes(resources []*spec.Resource, p *spec.Problems) []*spec.Resource {
	realDirs := map[string]string{}
	writers := map[string]*spec.Resource{}
	dropped := map[*spec.Resource]bool{}
	for _, s := range resources {
		if s.Err != nil {
			continue
		}
		dir, name := filepath.Split(s.Path)
		if realDirs[dir] == "" {
			resolved, _ := filepath.EvalSymlinks(dir) // it may not exist yet
			realDirs[dir] = cmp.Or(resolved, dir)
		}
		dest := filepath.Join(realDirs[dir], name)
		if s.ForEach != nil { // different folders of keys may well fill one folder of files
			dest += "\x00" + path.Join(s.Scope.Prefix, s.ForEach.Folder)
		}
		if earlier := writers[dest]; earlier != nil {
			dropped[earlier] = true
			p.Warnf("%s: %s is also the dest of %s, which is therefore skipped; give each resource its own dest",
				s.At("dest"), s.Dest, earlier.At("dest"))
			p.Clashes = append(p.Clashes, p.Warnings[len(p.Warnings)-1])
		}
		writers[dest] = s
	}
	return slices.DeleteFunc(slices.Clone(resources), func(s *spec.Resource) bool { return dropped[s] })
}

// groupKey says which group the step belongs to. A bundle's members go where the
// one that names a group or a reload goes.
func (st *Step) groupKey(p *spec.Problems) string {
	var reloads, verifies []string
	for _, s := range st.Resources {
		if s.ReloadGroup != "" {
			reloads = append(reloads, "group "+s.ReloadGroup)
		} else if how := spec.ReloadOf(s.Shared); how != (spec.Reload{}) {
			key := fmt.Sprintf("reload %#v", how)
			if shell.NamesDest(how.Cmd) {
				key += " for " + st.Resources[0].File
			}
			reloads = append(reloads, key)
		} else if line := spec.Setting(s.Shared, "verify_cmd", ""); line != "" {
			verifies = append(verifies, "verify "+line)
		} else if line := spec.Setting(s.Shared, "health_cmd", ""); line != "" {
			verifies = append(verifies, "health "+line)
		}
	}
	own := ownGroup + st.Resources[0].File
	if len(slices.Compact(slices.Clone(reloads))) > 1 {
		st.refused = true
		p.Errorf("%s: one bundle is in several reload groups, so it does not run; give its resources one reload_cmd or reload_group", st.Files())
		return "refused " + own
	}
	return append(append(reloads, verifies...), own)[0]
}

// Files lists its resource files, which also tells it from any other step.
func (st *Step) Files() string {
	var files []string
	for _, s := range st.Resources {
		files = append(files, s.File)
	}
	return strings.Join(files, ", ")
}

// Dests lists its dests as they were typed.
func (st *Step) Dests() string {
	var dests []string
	for _, s := range st.Resources {
		dests = append(dests, s.Dest)
	}
	return strings.Join(dests, ", ")
}
