package plan

import (
	"slices"
	"strings"

	"github.com/confd/confd/resource/internal/spec"
)

// ownGroup starts the key of a group that a step has to itself.
const ownGroup = "file "

// joinPairs puts a step that says nothing of its group in that of the first step with the same call of pkiCert,
// preferring one that does. A certificate and its key then share a reload, though only one of them names it.
func joinPairs(steps []*Step, keys []string) {
	groups := map[string]string{} // by call
	for i, st := range steps {
		for _, call := range st.certificates() {
			if first, known := groups[call]; !known || strings.HasPrefix(first, ownGroup) && !strings.HasPrefix(keys[i], ownGroup) {
				groups[call] = keys[i]
			}
		}
	}
	for i, st := range steps {
		silent := !slices.ContainsFunc(st.Resources, func(s *spec.Resource) bool { return len(s.Shared) > 0 })
		if calls := st.certificates(); len(calls) > 0 && silent && strings.HasPrefix(keys[i], ownGroup) {
			keys[i] = groups[calls[0]]
		}
	}
}

func (st *Step) certificates() (calls []string) {
	for _, s := range st.Resources {
		calls = append(calls, s.Certificates...)
	}
	return calls
}
