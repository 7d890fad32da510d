package monitor

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/confd/confd/internal/escape"
	"github.com/confd/confd/resource/status"
)

// table is the text of `confd status`. The verdict comes last, where a long list leaves it in sight.
func table(r status.Report, now time.Time) string {
	stores, resources := [][]string{{"STORE", "STATE", "STALE FOR"}}, [][]string{{"RESOURCE", "STATE", "LAST SUCCESS", "LAST CHANGE", "FAILURES", "DEST"}}
	var faults []string
	for _, s := range r.Stores {
		stores = append(stores, []string{s.Name, storeState(s), since(s.StaleSince, now, "")})
		faults = append(faults, fault("store "+s.Name, s.Error))
	}
	for _, res := range r.Resources {
		var failures uint64
		for _, n := range res.Failures {
			failures += n
		}
		resources = append(resources, []string{
			res.Name, resourceState(res), since(res.LastSuccess, now, " ago"), since(res.LastChange, now, " ago"),
			strconv.FormatUint(failures, 10), res.Dest,
		})
		faults = append(faults, fault(res.Name, res.Error))
	}
	for _, problem := range r.Problems {
		faults = append(faults, fault("problem", problem))
	}
	below, verdict := strings.Join(faults, ""), "Not ready: "
	if below != "" {
		below += "\n"
	}
	if r.Ready {
		verdict = "Ready: "
	}
	return aligned(stores) + aligned(resources) + below + verdict + printable(r.Summary()) + "\n"
}

func storeState(s status.Store) string {
	state := "unavailable"
	if s.Connected {
		state = "connected"
	}
	if s.Cached {
		state += ", using the cache"
	}
	return state
}

func resourceState(r status.Resource) string {
	state := string(r.State)
	if r.Step != "" {
		state += " at " + string(r.Step)
	}
	if r.ReloadOwed {
		state += ", reload owed"
	}
	return state
}

func since(t, now time.Time, suffix string) string {
	if t.IsZero() {
		return ""
	}
	d := age(t, now)
	if days := d / (24 * time.Hour); days >= 2 {
		return fmt.Sprintf("%dd%s", int(days), suffix)
	}
	return d.Truncate(time.Second).String() + suffix
}

// aligned returns the rows as columns, or nothing if there is only the heading.
func aligned(rows [][]string) string {
	if len(rows) == 1 {
		return ""
	}
	var out strings.Builder
	columns := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = cmp.Or(printable(cell), "-")
		}
		fmt.Fprintln(columns, strings.Join(row, "\t"))
	}
	_ = columns.Flush() // a Builder takes every write
	return out.String() + "\n"
}

// fault indents the further lines of a message, so that none passes for another entry.
func fault(subject, message string) string {
	if message == "" {
		return ""
	}
	lines := strings.Split(strings.TrimRight(message, "\n"), "\n")
	for i, line := range lines {
		lines[i] = printable(line)
	}
	return printable(subject) + ": " + strings.Join(lines, "\n    ") + "\n"
}

// printable spells out whatever could break a line or a column, or steer a terminal.
func printable(text string) string {
	return escape.Text(text, func(r rune) bool { return !strconv.IsGraphic(r) })
}
