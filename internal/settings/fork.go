package settings

import (
	"maps"
	"slices"
	"strings"
)

const (
	fixedLimits = "confd sets its own time limits for each store"
	ownRetries  = "confd retries a store for as long as it runs, and -wait limits the retries at startup"
	noCache     = "confd compiles each template once and notices edits by itself"
	ownSystemd  = "confd notifies systemd automatically, and takes the watchdog's interval from the unit"
)

// forkSettings are those of abtreece/confd that confd does not have, by their flag, with what to do instead.
var forkSettings = map[string]string{
	"backend-timeout": fixedLimits, "dial-timeout": fixedLimits, "read-timeout": fixedLimits, "write-timeout": fixedLimits,
	"retry-max-attempts": ownRetries, "retry-base-delay": ownRetries, "retry-max-delay": ownRetries, "watch-error-backoff": ownRetries,
	"template-cache": noCache, "no-template-cache": noCache, "stat-cache-ttl": noCache,
	"systemd-notify": ownSystemd, "watchdog-interval": ownSystemd,

	"check-cmd-timeout":            "set check_cmd_timeout in each resource",
	"reload-cmd-timeout":           "set reload_cmd_timeout in each resource",
	"batch-interval":               "use -debounce or -min-reload-interval",
	"failure-mode":                 "a failure never stops other resources; use depends_on or bundle to tie resources together",
	"check-config":                 "run confd validate",
	"validate":                     "run confd validate",
	"mock-data":                    "run confd render NAME -backend file -file FILE",
	"resource":                     "run confd render NAME",
	"preflight":                    "run confd diff",
	"preflight-timeout":            "run confd diff -wait DURATION",
	"diff-context":                 "a diff has three lines of context",
	"color":                        "a diff is in colour on a terminal",
	"imds-cache-ttl":               "use -interval",
	"secretsmanager-version-stage": "confd reads the version AWSCURRENT",
	"secretsmanager-no-flatten":    "a secret's own key holds its whole JSON",
	"acm-export-private-key":       "there is no acm backend",
}

// forkAdvice takes a flag's name or a key's.
func forkAdvice(name string) string { return forkSettings[strings.ReplaceAll(name, "_", "-")] }

func variableOf(flag string) string {
	return "CONFD_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// warnOfFork names what abtreece/confd would have taken for a setting, or read in another way.
func (l *loader) warnOfFork() {
	for _, flag := range slices.Sorted(maps.Keys(forkSettings)) {
		if l.variables[variableOf(flag)] != "" {
			l.warnf("Ignoring the variable %s, a setting of abtreece/confd; %s", variableOf(flag), forkSettings[flag])
		}
	}
	// An image's own script that reads one of these passes the flag.
	for _, flag := range []string{"onetime", "watch", "prefix"} {
		if l.variables[variableOf(flag)] != "" && l.from[flag] == fromDefault && (l.Command == "" || flag == "prefix") {
			l.warnf("Ignoring the variable %s, since images use that name for their own scripts; write the flag -%s", variableOf(flag), flag)
		}
	}
	if l.backendWord != "" && l.Prefix != "" {
		l.warnf("-prefix replaces each resource's prefix, where abtreece/confd joins the two; if that is what you want, write -backend %s", l.backendWord)
	}
}
