package display

import (
	"strconv"
	"strings"
	"time"

	"github.com/confd/confd/resource/status"
)

// Status is the text of `confd status`. The verdict comes last, where a long list leaves it in sight.
func Status(r status.Report, now time.Time) string {
	stores, resources := [][]string{{"STORE", "STATE", "STALE FOR"}}, [][]string{{"RESOURCE", "STATE", "LAST SUCCESS", "LAST CHANGE", "FAILURES", "DEST"}}
	var faults []string
	for _, s := range r.Stores {
		stores = append(stores, []string{s.Name, storeState(s), since(s.StaleSince, now, "")})
		faults = append(faults, fault("store "+s.Name, s.Error))
	}
	for _, res := range r.Resources {
		if r.Stopped && res.State == status.Waiting {
			res.State = "stopped"
		}
		var failures uint64
		for _, n := range res.Failures {
			failures += n
		}
		resources = append(resources, []string{
			res.Name, resourceState(res), since(res.LastSuccess, now, " ago"), since(res.LastChange, now, " ago"),
			strconv.FormatUint(failures, 10), res.Dest,
		})
		if res.State != status.Held { // its rollout says why, once for all
			faults = append(faults, fault(res.Name, res.Error))
		}
	}
	rollouts := [][]string{{"ROLLOUT", "PHASE", "WAVE", "THIS HOST", "HELD FOR", "LAST PROGRESS"}}
	for _, o := range r.Rollouts {
		wave := ""
		if o.Wave > 0 {
			wave = strconv.Itoa(o.Wave)
		}
		rollouts = append(rollouts, []string{o.Name, string(o.Phase), wave, string(o.Host), since(o.HeldSince, now, ""), since(o.Progress, now, " ago")})
		faults = append(faults, fault("rollout "+o.Name+" is halted", o.Reason), fault("rollout "+o.Name, strings.TrimPrefix(o.Error, "rollout "+o.Name+": ")))
	}
	certificates := [][]string{{"CERTIFICATE IN", "STATE", "RENEWAL", "SERIAL"}}
	for _, c := range r.Certificates {
		renewal := "due"
		if c.Renews.After(now) {
			renewal = clock(c.Renews)
		}
		certificates = append(certificates, []string{c.Dest, c.Left(now), renewal, c.Serial})
		faults = append(faults, fault("cannot renew the certificate in "+c.Dest, c.Error))
	}
	for _, problem := range r.Problems {
		faults = append(faults, fault("problem", problem))
	}
	below, verdict := strings.Join(faults, ""), "Not ready: "
	if below != "" {
		below += "\n"
	}
	if r.Stopped {
		verdict = "Stopped: "
	} else if r.Ready {
		verdict = "Ready: "
	}
	return aligned(stores) + aligned(resources) + aligned(rollouts) + aligned(certificates) + pauses(r.Resources, now) + below + verdict + Printable(r.Summary()) + "\n"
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
	if r.Step != "" && r.State != status.Unhealthy && r.State != status.Held {
		state += " at " + string(r.Step)
	}
	if r.Pause != nil && r.State != status.Paused {
		state += ", paused"
	}
	if r.ReloadOwed {
		state += ", reload pending"
	}
	return state
}

// pauses lists the resources that are paused.
func pauses(resources []status.Resource, now time.Time) string {
	rows := [][]string{{"PAUSED", "SINCE", "UNTIL", "WITH", "REASON"}}
	for _, res := range resources {
		if p := res.Pause; p != nil {
			until := "resumed"
			if !p.Until.IsZero() {
				until = clock(p.Until) + " (in " + span(p.Until.Sub(now).Round(time.Second)) + ")"
			}
			rows = append(rows, []string{res.Name, since(p.Since, now, " ago"), until, p.With, p.Reason})
		}
	}
	return aligned(rows)
}

// Listed returns r with no list that would be null in JSON.
func Listed(r status.Report) status.Report {
	r.Problems, r.Stores, r.Resources = List(r.Problems), List(r.Stores), List(r.Resources)
	return r
}
