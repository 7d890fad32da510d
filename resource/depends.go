package resource

import (
	"slices"
	"strings"
)

// linkDependencies fills in each step's after and wave. It refuses the steps that
// name an unknown resource, form a cycle or depend on a refused one.
func linkDependencies(steps []*step, stepOf map[*spec]*step, n names, p *problems) {
	type edge struct {
		from *spec
		to   *step
	}
	edges := map[*step][]edge{}
	for _, st := range steps {
		for _, s := range st.specs {
			deps, ok := n.findAll(s, "depends_on", s.dependsOn, p)
			st.refused = st.refused || !ok
			for _, dep := range deps {
				if stepOf[dep] != st || dep == s { // a bundle's members go in together anyway
					edges[st] = append(edges[st], edge{s, stepOf[dep]})
				}
			}
		}
	}

	done := map[*step]bool{}
	var trail []*spec // the resources whose depends_on led here
	var visit func(*step)
	visit = func(st *step) {
		if start := slices.IndexFunc(trail, func(s *spec) bool { return stepOf[s] == st }); start >= 0 {
			var cycle []string
			for _, s := range trail[start:] {
				stepOf[s].refused = true
				cycle = append(cycle, s.name)
			}
			p.errorf("%s: depends_on forms a cycle (%s -> %s), so these resources do not run; remove one of the links",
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
				p.errorf("%s: it depends on %s, which cannot run, so it does not run either", e.from.at("depends_on"), e.to.files())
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
func (st *step) follow(dep *step) {
	known := map[*step]bool{}
	for _, d := range st.after {
		known[d] = true
	}
	for _, d := range append(slices.Clone(dep.after), dep) {
		if known[d] {
			continue
		}
		st.after = append(st.after, d)
		if d.group == st.group {
			st.wave = max(st.wave, d.wave+1)
		}
	}
}

// reaches reports whether g depends on target by way of another group.
func (g *groupPlan) reaches(target *groupPlan, seen map[*groupPlan]bool) bool {
	for _, st := range g.steps {
		for _, dep := range st.after {
			if next := dep.group; next != g && !seen[next] {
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
func runOrder(steps []*step) []*step {
	left := map[*groupPlan]int{}
	for _, st := range steps {
		left[st.group]++
	}
	var order, held []*step
	placed := map[*step]bool{}
	placeFirst := func(wholeGroups bool) bool {
		i := slices.IndexFunc(held, func(st *step) bool {
			return !slices.ContainsFunc(st.after, func(dep *step) bool {
				return !placed[dep] || wholeGroups && dep.group != st.group && left[dep.group] > 0
			})
		})
		if i >= 0 {
			placed[held[i]] = true
			left[held[i].group]--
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
