package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/confd/confd/resource/internal/spec"
)

const (
	defaultReloadTimeout = 5 * time.Minute
	defaultReloadRetries = 5
	defaultHealthTimeout = 30 * time.Second
	// HealthyFor is how long health_cmd must pass after a reload, since old workers still answer at first.
	HealthyFor = spec.HealthyFor
)

// Pacing spaces the changes of a group.
type Pacing struct {
	// Debounce is how long keys must be quiet before a render, and MaxWait how long a change may wait for that.
	Debounce, MaxWait time.Duration
	// MinReloadInterval is the least time from one reload to the next.
	MinReloadInterval time.Duration
}

// Policy is the settings that hold for a whole group. A key that one member sets
// holds for all of them.
type Policy struct {
	Reload                                      spec.Reload
	VerifyCmd, HealthCmd                        string
	ReloadTimeout, VerifyTimeout, HealthTimeout time.Duration
	Rollback                                    bool
	// Prompts says that no limit was set for the reload, which may then ask at the terminal.
	Prompts bool
	// Retries limits the retries of a reload in a single run. A daemon has no limit.
	Retries int
	Pacing  Pacing
	Rollout spec.Rollout
}

// Reloads reports whether the group has a service to reload.
func (p Policy) Reloads() bool { return p.Reload != spec.Reload{} }

// Reversible reports whether its files may have to go back after the swap.
func (p Policy) Reversible() bool {
	return p.VerifyCmd != "" || p.HealthCmd != "" || p.Rollback && p.Reloads()
}

// Commands returns those that judge a change, as text.
func (p Policy) Commands() string {
	return fmt.Sprintf("%q %v %q %s", p.VerifyCmd, p.Reload, p.HealthCmd, p.HealthTimeout)
}

// mergePolicy joins the members' shared keys. It reports members that disagree
// and returns those that must not run.
func mergePolicy(members []*spec.Resource, defaults Pacing, p *spec.Problems) (Policy, []*spec.Resource) {
	setters := map[string][]*spec.Resource{}
	for _, s := range members {
		for key := range s.Shared {
			setters[key] = append(setters[key], s)
		}
	}
	agreed := map[string]any{}
	var refused []*spec.Resource
	for _, key := range slices.Sorted(maps.Keys(setters)) {
		first := setters[key][0]
		if !slices.ContainsFunc(setters[key], func(s *spec.Resource) bool { return s.Shared[key] != first.Shared[key] }) {
			agreed[key] = first.Shared[key]
			continue
		}
		// The others could do without a timing, but not without a command.
		out, who := setters[key], "these"
		if strings.HasSuffix(key, "_cmd") || key == "reload_signal" || key == "pid_file" || key == "rollout" {
			out, who = members, "the group's"
		}
		refused = append(refused, out...)
		p.Errorf("%s: %s differs within one reload group, so %s resources do not run; use the same value in each, or separate them with reload_group",
			places(setters[key], key), key, who)
	}
	if cmd, signal := setters["reload_cmd"], setters["reload_signal"]; cmd != nil && signal != nil && cmd[0] != signal[0] {
		refused = members
		p.Errorf("%s, %s: one reload group has both reload_cmd and reload_signal, so its resources do not run; keep one, or separate them with reload_group",
			cmd[0].At("reload_cmd"), signal[0].At("reload_signal"))
	}
	for _, key := range spec.Guards {
		if i := slices.IndexFunc(members, func(s *spec.Resource) bool { return slices.Contains(s.LostGuards, key) }); i >= 0 && len(members) > 1 && setters[key] == nil {
			refused = members
			p.Errorf("%s: its %s protects a whole reload group, so no resource in the group runs until the error above is fixed", members[i].File, key)
		}
	}
	if agreed["health_cmd"] != nil && agreed["on_reload_failure"] == "retry" {
		p.Warnf(`%s: with health_cmd, a failed reload always restores the old files of a healthy service; remove on_reload_failure = "retry"`,
			setters["on_reload_failure"][0].At("on_reload_failure"))
	}
	return Policy{
		Reload:        spec.ReloadOf(agreed),
		VerifyCmd:     spec.Setting(agreed, "verify_cmd", ""),
		HealthCmd:     spec.Setting(agreed, "health_cmd", ""),
		HealthTimeout: spec.Setting(agreed, "health_timeout", defaultHealthTimeout),
		ReloadTimeout: spec.Setting(agreed, "reload_cmd_timeout", defaultReloadTimeout),
		Prompts:       agreed["reload_cmd_timeout"] == nil,
		VerifyTimeout: verifyTimeout(members),
		Rollback:      spec.Setting(agreed, "on_reload_failure", "retry") == "rollback",
		Retries:       spec.Setting(agreed, "reload_retries", defaultReloadRetries),
		Rollout:       spec.Setting(agreed, "rollout", spec.Rollout{}),
		Pacing: Pacing{
			Debounce:          spec.Setting(agreed, "debounce", defaults.Debounce),
			MaxWait:           spec.Setting(agreed, "max_wait", defaults.MaxWait),
			MinReloadInterval: spec.Setting(agreed, "min_reload_interval", defaults.MinReloadInterval),
		},
	}, refused
}

// verifyTimeout is the most patient check_cmd_timeout that a member sets.
func verifyTimeout(members []*spec.Resource) time.Duration {
	var set []time.Duration
	for _, s := range members {
		if s.Sets("check_cmd_timeout") {
			set = append(set, s.CheckTimeout)
		}
	}
	switch {
	case len(set) == 0:
		return spec.DefaultCheckTimeout
	case slices.Contains(set, 0):
		return 0
	}
	return slices.Max(set)
}

// places lists where each of resources sets key.
func places(resources []*spec.Resource, key string) string {
	var all []string
	for _, s := range resources {
		all = append(all, s.At(key))
	}
	return strings.Join(all, ", ")
}
