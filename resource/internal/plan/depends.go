package plan

import (
	"slices"
	"strings"

	"github.com/confd/confd/resource/internal/spec"
)

// linkDependencies fills in each step's After. It refuses the steps that
// name an unknown resource, form a cycle or depend on a refused one.
func linkDependencies(steps []*Step, stepOf map[*spec.Resource]*Step, n names, p *spec.Problems) {
	type edge struct {
		from *spec.Resource
		to   *Step
	}
	edges := map[*Step][]edge{}
	for _, st := range steps {
		for _, s := range st.Resources {
			deps, ok := n.findAll(s, "depends_on", s.DependsOn, p)
			st.refused = st.refused || !ok
			for _, dep := range deps {
				if stepOf[dep] != st || dep == s { // a bundle's members go in together anyway
					edges[st] = append(edges[st], edge{s, stepOf[dep]})
				}
			}
		}
	}

	done := map[*Step]bool{}
	var trail []*spec.Resource // the resources whose depends_on led here
	var visit func(*Step)
	visit = func(st *Step) {
		if start := slices.IndexFunc(trail, func(s *spec.Resource) bool { return stepOf[s] == st }); start >= 0 {
			var cycle []string
			for _, s := range trail[start:] {
				stepOf[s].refused = true
				cycle = append(cycle, s.Name)
			}
			p.Errorf("%s: depends_on forms a cycle (%s -> %s), so these resources do not run; remove one of the links",
				places(trail[start:], "depends_on"), strings.Join(cycle, " -> "), cycle[0])
			return
		}
		if done[st] {
			return
		}
		for _, e := range edges[st] {
			trail = append(trail, e.from)
			visit(e.to)
			trail = trail[:len(trail)-1]
			if e.to.refused && !st.refused {
				st.refused = true
				p.Errorf("%s: it depends on %s, which cannot run, so it does not run either", e.from.At("depends_on"), e.to.Files())
			}
			st.follow(e.to)
		}
		done[st] = true
	}
	for _, st := range steps {
		visit(st)
	}
}

// follow adds dep, and all that dep depends on, to what st depends on.
func (st *Step) follow(dep *Step) {
	known := map[*Step]bool{}
	for _, d := range st.After {
		known[d] = true
	}
	for _, d := range append(slices.Clone(dep.After), dep) {
		if !known[d] {
			st.After = append(st.After, d)
		}
	}
}

// reaches reports whether g depends on target by way of another group.
func (g *Group) reaches(target *Group, seen map[*Group]bool) bool {
	for _, st := range g.Steps {
		for _, dep := range st.After {
			if next := dep.Group; next != g && !seen[next] {
				if seen[next] = true; next == target || next.reaches(target, seen) {
					return true
				}
			}
		}
	}
	return false
}

// runOrder keeps file-name order, but holds a step back until its dependencies have
// run. One in another group has run when that group has reloaded, after its last step.
func runOrder(steps []*Step) []*Step {
	left := map[*Group]int{}
	for _, st := range steps {
		left[st.Group]++
	}
	var order, held []*Step
	placed := map[*Step]bool{}
	placeFirst := func(wholeGroups bool) bool {
		i := slices.IndexFunc(held, func(st *Step) bool {
			return !slices.ContainsFunc(st.After, func(dep *Step) bool {
				return !placed[dep] || wholeGroups && dep.Group != st.Group && left[dep.Group] > 0
			})
		})
		if i >= 0 {
			placed[held[i]] = true
			left[held[i].Group]--
			order, held = append(order, held[i]), slices.Delete(held, i, i+1)
		}
		return i >= 0
	}
	for _, st := range steps {
		held = append(held, st)
		for placeFirst(true) {
			continue
		}
	}
	// Where groups depend on each other, one must reload before its last step.
	for placeFirst(true) || placeFirst(false) {
		continue
	}
	return order
}
