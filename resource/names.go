package resource

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/confd/confd/internal/suggest"
)

// names finds resources as depends_on and bundle name them: by their path under
// conf.d or, where that is enough, by their file name alone.
type names struct {
	full  map[string]*spec
	short map[string][]*spec
}

func newNames(specs []*spec) names {
	n := names{map[string]*spec{}, map[string][]*spec{}}
	for _, s := range specs {
		n.full[s.name] = s
		n.short[path.Base(s.name)] = append(n.short[path.Base(s.name)], s)
	}
	return n
}

// findAll returns the resources that s lists under key, and whether it found every one.
func (n names) findAll(s *spec, key string, listed []string, p *problems) (found []*spec, ok bool) {
	for _, name := range listed {
		other, err := n.find(strings.TrimSuffix(name, ".toml"))
		if err != nil {
			p.errorf("%s: %s: %v", s.at(key), key, err)
			continue
		}
		found = append(found, other)
	}
	return found, len(found) == len(listed)
}

func (n names) find(name string) (*spec, error) {
	if s := n.full[name]; s != nil {
		return s, nil
	}
	switch same := n.short[name]; len(same) {
	case 0:
	case 1:
		return same[0], nil
	default:
		return nil, fmt.Errorf("%q may mean %q or %q; write the whole name", name, same[0].name, same[1].name)
	}
	if nearest := suggest.Nearest(name, slices.Sorted(maps.Keys(n.full))); nearest != "" {
		return nil, fmt.Errorf("there is no resource %q; did you mean %q?", name, nearest)
	}
	return nil, fmt.Errorf("there is no resource %q; name a file in conf.d, without .toml", name)
}
