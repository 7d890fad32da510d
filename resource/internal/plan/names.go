package plan

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/confd/confd/internal/suggest"
	"github.com/confd/confd/resource/internal/spec"
)

// names finds resources as depends_on and bundle name them: by their path under
// conf.d or, where that is enough, by their file name alone.
type names struct {
	full  map[string]*spec.Resource
	short map[string][]*spec.Resource
}

func newNames(resources []*spec.Resource) names {
	n := names{map[string]*spec.Resource{}, map[string][]*spec.Resource{}}
	for _, s := range resources {
		n.full[s.Name] = s
		n.short[path.Base(s.Name)] = append(n.short[path.Base(s.Name)], s)
	}
	return n
}

// Find returns the resource of that name.
func Find(resources []*spec.Resource, name string) (*spec.Resource, error) {
	return newNames(resources).find(strings.TrimSuffix(name, ".toml"))
}

// FindName is Find among names alone.
func FindName(known []string, name string) (string, error) {
	resources := make([]*spec.Resource, len(known))
	for i, name := range known {
		resources[i] = &spec.Resource{Name: name}
	}
	s, err := Find(resources, name)
	if err != nil {
		return "", err
	}
	return s.Name, nil
}

// findAll returns the resources that s lists under key, and whether it found every one.
func (n names) findAll(s *spec.Resource, key string, listed []string, p *spec.Problems) (found []*spec.Resource, ok bool) {
	for _, name := range listed {
		other, err := n.find(strings.TrimSuffix(name, ".toml"))
		if err != nil {
			p.Errorf("%s: %s: %v", s.At(key), key, err)
			continue
		}
		found = append(found, other)
	}
	return found, len(found) == len(listed)
}

func (n names) find(name string) (*spec.Resource, error) {
	if s := n.full[name]; s != nil {
		return s, nil
	}
	switch same := n.short[name]; len(same) {
	case 0:
	case 1:
		return same[0], nil
	default:
		return nil, fmt.Errorf("%q may mean %q or %q; write the whole name", name, same[0].Name, same[1].Name)
	}
	if nearest := suggest.Nearest(name, slices.Sorted(maps.Keys(n.full))); nearest != "" {
		return nil, fmt.Errorf("there is no resource %q; did you mean %q?", name, nearest)
	}
	return nil, fmt.Errorf("there is no resource %q; name a file in conf.d, without .toml", name)
}
