package display

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/confd/confd/resource/status"
)

// These keep the text of a large fleet to one screen or two.
const mostHosts, mostReasons, mostNamed = 25, 5, 10

const (
	noReport status.HostState = "no report"
	left     status.HostState = "stopped"
)

// byConcern has the states of hosts, first those that an operator must see. Any other comes before them all.
var byConcern = []status.HostState{
	status.HostFailed, status.HostUnwell, status.HostApplying, status.HostUndone, status.HostSkipped, status.HostPaused,
	noReport, left, status.HostWaiting, status.HostPassed, status.HostSame,
}

// Fleet is the text of `confd rollout status`. The verdict comes last.
func Fleet(f status.Fleet, now time.Time) string {
	var out strings.Builder
	line := func(name, text string) { fmt.Fprintf(&out, "%-9s %s\n", name+":", Printable(text)) }
	line("Rollout", f.Name)
	line("Phase", string(f.Phase))
	if f.Phase != status.Released {
		line("Attempt", fmt.Sprintf("%d, started %s (%s)", f.Attempt, clock(f.Began), since(f.Began, now, " ago")))
		line("Keys", status.Cause{Kind: status.Keys, Keys: f.Keys, MoreKeys: f.MoreKeys}.Text(mostNamed))
		if f.Wave == 0 {
			line("Wave", "none yet")
		} else {
			line("Wave", fmt.Sprintf("%d, with %s", f.Wave, firstFew(f.WaveHosts, mostNamed)))
		}
	}
	if f.Driver != "" {
		line("Driver", f.Driver)
	}
	line("Hosts", hostCounts(f.Hosts))
	return out.String() + "\n" + hostTable(f) + fleetFaults(f) + fleetVerdict(f) + "\n"
}

func hostState(h status.Host) status.HostState {
	if h.Left && h.State != status.HostFailed {
		return left
	}
	return cmp.Or(h.State, noReport)
}

func concern(state status.HostState) int { return slices.Index(byConcern, state) }

func hostCounts(hosts []status.Host) string {
	counts := map[int]int{}
	for _, h := range hosts {
		counts[concern(hostState(h))]++
	}
	var parts []string
	for i, state := range append([]status.HostState{"unknown"}, byConcern...) {
		if n := counts[i-1]; n > 0 && state == noReport {
			parts = append(parts, fmt.Sprintf("%d with no report", n))
		} else if n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, state))
		}
	}
	if len(parts) == 0 {
		return "none"
	}
	return fmt.Sprintf("%d (%s)", len(hosts), strings.Join(parts, ", "))
}

// hostTable lists every host of a small fleet, and of a large one those that matter most.
func hostTable(f status.Fleet) string {
	hosts := f.Hosts
	if len(hosts) > mostHosts {
		rank := func(h status.Host) int {
			if h.ID == f.HaltedBy {
				return -2
			}
			return concern(hostState(h))
		}
		hosts = slices.DeleteFunc(slices.Clone(hosts), func(h status.Host) bool {
			// A host that has joined since a release has nothing to report.
			return rank(h) > concern(noReport) || rank(h) == concern(noReport) && f.Phase == status.Released && h.Runs == f.Released
		})
		slices.SortStableFunc(hosts, func(a, b status.Host) int { return rank(a) - rank(b) })
		hosts = hosts[:min(len(hosts), mostHosts)]
	}
	rows := [][]string{{"HOST", "STATE", "RUNS"}}
	for _, h := range hosts {
		runs := "other keys"
		switch h.Runs {
		case "":
			runs = ""
		case f.Released:
			runs = "the released keys"
		case f.Candidate:
			runs = "the change"
		}
		rows = append(rows, []string{h.ID, string(hostState(h)), runs})
	}
	table := aligned(rows)
	if more := len(f.Hosts) - len(hosts); more > 0 && table != "" {
		table = fmt.Sprintf("%sand %d more; -json lists all\n\n", strings.TrimSuffix(table, "\n"), more)
	}
	return table
}

func fleetFaults(f status.Fleet) string {
	var reasons, twins []string
	if f.HaltedBy != "" {
		reasons = append(reasons, fault("halted by "+f.HaltedBy, f.Reason))
	} else if f.Reason != "" {
		reasons = append(reasons, fault("halted", f.Reason))
	}
	for _, h := range f.Hosts {
		if h.Reason != "" && (h.ID != f.HaltedBy || h.Reason != f.Reason) {
			reasons = append(reasons, fault(string(h.State)+" "+h.ID, h.Reason))
		}
		if h.Twin {
			twins = append(twins, h.ID)
		}
	}
	text := strings.Join(reasons[:min(len(reasons), mostReasons)], "")
	if more := len(reasons) - mostReasons; more > 0 {
		text += fmt.Sprintf("and %d more with a reason; -json lists all\n", more)
	}
	if twins != nil {
		text += "two daemons have the same host ID; give each its own with -host-id: " + Printable(firstFew(twins, mostNamed)) + "\n"
	}
	if text == "" {
		return ""
	}
	return text + "\n"
}

func fleetVerdict(f status.Fleet) string {
	switch {
	case f.Done():
		return "Released: the store's keys are released to every host"
	case f.Refused():
		return "Halted: the store's keys are held back; correct them, or run " + CommandLine("rollout", "retry", f.Name)
	case f.Phase != status.Rolling:
		return "In progress: no daemon has proposed the store's keys yet"
	case f.Present == f.Candidate:
		return "In progress: the hosts are applying the store's keys"
	case f.Present == f.Released:
		return "In progress: the change was reverted in the store, so the rollout is about to end"
	}
	return "In progress: the store's keys have changed again, and will roll out after the current change"
}
