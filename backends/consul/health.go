package consul

import (
	"fmt"
	"strings"

	"github.com/hashicorp/consul/api"
)

// status is that of a check, or the worst of an instance's and its node's. A higher one is worse.
type status int

const (
	passing status = iota
	warning
	critical
	maintenance
)

func (s status) String() string {
	return [...]string{api.HealthPassing, api.HealthWarning, api.HealthCritical, api.HealthMaint}[s]
}

// parseHealth returns the worst status that a level admits.
func parseHealth(level string) (status, error) {
	switch level {
	case api.HealthPassing:
		return passing, nil
	case api.HealthWarning, "":
		return warning, nil
	case api.HealthAny:
		return maintenance, nil
	}
	return 0, fmt.Errorf("-service-health is %q; use passing, warning or any", level)
}

// statusOf takes a word that it does not know for critical. Maintenance mode is a check with a reserved ID.
func statusOf(check *api.HealthCheck) status {
	switch {
	case check.CheckID == api.NodeMaint || strings.HasPrefix(check.CheckID, api.ServiceMaintPrefix):
		return maintenance
	case check.Status == api.HealthPassing:
		return passing
	case check.Status == api.HealthWarning:
		return warning
	}
	return critical
}

// weight returns the weight that Consul's DNS gives an instance with this status.
func (s status) weight(w api.AgentWeights) int {
	if w == (api.AgentWeights{}) {
		w = api.AgentWeights{Passing: 1, Warning: 1}
	}
	switch s {
	case passing:
		return w.Passing
	case warning:
		return w.Warning
	default:
		return 0
	}
}

// checkOwner is an instance or, with no id, a node.
type checkOwner struct{ node, id string }

// ownerOf ignores case, as Consul does when it finds the checks of an instance.
func ownerOf(node, id string) checkOwner {
	return checkOwner{strings.ToLower(node), strings.ToLower(id)}
}
