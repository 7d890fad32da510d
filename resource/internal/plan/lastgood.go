package plan

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/confd/confd/resource/internal/spec"
)

// Revise plans the resources that were found, but undoes the edits that would stop
// one that is running: a new file that contradicts its group, say. It returns the
// resources that it has planned. The plan counts the undone edits as refused.
func Revise(found, running []*spec.Resource, defaults Pacing, p *spec.Problems) ([]*spec.Resource, Plan) {
	ran := map[string]*spec.Resource{}
	for _, s := range running {
		ran[s.File] = s
	}
	stops := func(s *spec.Resource) bool { return ran[s.File] != nil }
	first := New(found, defaults, p)
	if !slices.ContainsFunc(first.Refused, stops) {
		return found, first
	}
	p.Errorf("An edit in conf.d would stop resources that are running, so their last good versions keep running")

	// Undoing the edits that are themselves refused spares the innocent ones.
	resources := slices.Clone(found)
	var undone []*spec.Resource
	for _, s := range first.Refused {
		if i := slices.Index(resources, s); ran[s.File] == nil {
			resources, undone = slices.Delete(resources, i, i+1), append(undone, s)
		} else {
			resources[i] = ran[s.File]
		}
	}
	result := New(resources, defaults, &spec.Problems{})
	if slices.ContainsFunc(result.Refused, stops) {
		// The culprit is a file that has gone, or one that passes by itself.
		resources = slices.SortedFunc(maps.Values(ran), inLoadOrder)
		result = New(resources, defaults, &spec.Problems{})
	}
	result.Refused = append(result.Refused, undone...)
	return resources, result
}

// inLoadOrder sorts as conf.d is walked: by name, folder by folder.
func inLoadOrder(a, b *spec.Resource) int {
	return slices.Compare(strings.Split(filepath.ToSlash(a.File), "/"), strings.Split(filepath.ToSlash(b.File), "/"))
}

// Resources returns the resources that run.
func (p Plan) Resources() (resources []*spec.Resource) {
	for _, st := range p.Steps {
		resources = append(resources, st.Resources...)
	}
	return resources
}
