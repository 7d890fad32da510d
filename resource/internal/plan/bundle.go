package plan

import (
	"slices"
	"strings"

	"github.com/confd/confd/resource/internal/spec"
)

// bundle gathers the resources into steps, in the order of their first members.
// A step with a faulty member is refused whole.
func bundle(resources []*spec.Resource, n names, p *spec.Problems) []*Step {
	leaders := map[*spec.Resource]*spec.Resource{}
	leader := func(s *spec.Resource) *spec.Resource {
		for leaders[s] != nil {
			s = leaders[s]
		}
		return s
	}
	join := func(a, b *spec.Resource) {
		if a, b = leader(a), leader(b); a != b {
			leaders[b] = a
		}
	}
	faulty := map[*spec.Resource]bool{}
	labelled := map[string]*spec.Resource{}
	for _, s := range resources {
		others, ok := n.findAll(s, "bundle", s.BundleWith, p)
		faulty[s] = s.Err != nil || !ok
		if first := labelled[s.BundleLabel]; first != nil {
			others = append(others, first)
		} else if s.BundleLabel != "" {
			labelled[s.BundleLabel] = s
		}
		for _, other := range others {
			join(other, s)
		}
	}

	for _, s := range resources {
		for _, word := range s.BundleWords {
			if other := labelled[word]; other != nil {
				join(other, s)
			} else if other, err := n.find(strings.TrimSuffix(word, ".toml")); err == nil && s.BundleLabel == "" {
				join(other, s)
			}
		}
	}

	var steps []*Step
	led := map[*spec.Resource]*Step{}
	for _, s := range resources {
		st := led[leader(s)]
		if st == nil {
			st = &Step{}
			led[leader(s)], steps = st, append(steps, st)
		}
		st.Resources = append(st.Resources, s)
		st.refused = st.refused || faulty[s]
	}
	for _, st := range steps {
		switch s := st.Resources[0]; {
		case st.refused && slices.ContainsFunc(st.Resources, func(s *spec.Resource) bool { return !faulty[s] }):
			p.Errorf("%s: a bundle applies together or not at all, so none of these resources runs until the error above is fixed", st.Files())
		case !st.refused && len(st.Resources) > 1 && slices.ContainsFunc(st.Resources, func(s *spec.Resource) bool { return s.ForEach != nil }):
			st.refused = true
			p.Errorf("%s: each file of for_each applies on its own, so it cannot be in a bundle; use depends_on", st.Files())
		case !st.refused && len(st.Resources) == 1 && s.BundleLabel != "":
			// Its partner's label may be mistyped.
			st.refused = true
			p.Errorf("%s: no other resource has bundle = %q, so this one does not run; add that line to each member, or list the others: bundle = [\"name\"]",
				s.At("bundle"), s.BundleLabel)
		}
	}
	return steps
}
