package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/confd/confd/resource/status"
)

const (
	// mostInWave bounds the record, which every host reads at each wave.
	mostInWave = 256
	// mostUnwell is how many waves may find only unwell hosts.
	mostUnwell = 3
	// The driver lists the hosts every listGap, or every listPerHost for each of them.
	listGap, listPerHost = 100 * time.Millisecond, 200 * time.Microsecond
)

// driver is the part of a member that names the waves. It is only a role, which any host can take over.
type driver struct {
	// hosts, unless nil, were listed after the present wave was known.
	hosts  []Host
	listAt time.Time
	// since is when the wait for the present wave began, and heard when each key was first seen as it is.
	since time.Time
	heard map[string]heard
	// watchAt is when the driver's key is next read.
	watchAt time.Time
	orphan  bool
	untidy  *Op
}

type heard struct {
	version string
	at      time.Time
}

func (m *Member) resetWaits() {
	m.since, m.heard, m.orphan, m.watchAt = m.now, map[string]heard{}, false, m.now.Add(m.stretched()-patience+beat)
}

// silent reports whether a key has been as it is for too long.
func (m *Member) silent(h Host) bool {
	if last, known := m.heard[h.ID]; !known || last.version != h.Version {
		m.heard[h.ID] = heard{h.Version, m.now}
	}
	return m.now.Sub(m.heard[h.ID].at) >= patience
}

func (m *Member) driverDone(op Op, result Result) {
	switch op.Kind {
	case ListHosts:
		m.hosts = append([]Host{}, result.Hosts...)
		m.listAt = m.now.Add(max(listGap, time.Duration(len(m.hosts))*listPerHost))
	case PutOther:
		if i, found := m.find(op.Host.ID); found {
			m.hosts[i] = result.Host
		} else {
			m.hosts = slices.Insert(m.hosts, i, result.Host)
		}
	case GetDriver:
		m.orphan, m.watchAt = result.Host.Left || m.silent(result.Host), m.now.Add(m.stretched())
	}
}

func (m *Member) find(id string) (int, bool) {
	return slices.BinarySearchFunc(m.hosts, id, func(h Host, id string) int { return cmp.Compare(h.ID, id) })
}

// wrote notes what this host's swap of the record has left to delete.
func (m *Member) wrote(op Op, r Record) {
	if op.Kind == Propose || r.Phase == status.Released {
		m.untidy = &Op{Kind: Tidy, Record: r}
	}
	if op.Kind == PutRecord && r.Phase == status.Released {
		m.untidy.Hosts = m.hosts
	}
}

func (m *Member) takeOver() Op {
	r := m.record
	switch {
	case m.untidy != nil && !m.leaving:
		op := *m.untidy
		m.untidy = nil // the next rollout deletes what a failure leaves
		return op
	case r.Phase != status.Rolling || r.Driver == m.ID || m.leaving:
	case m.orphan || r.Driver == "" && m.due(m.progress.Add(m.delay)):
		r.Driver = m.ID
		return m.put(r)
	case r.Driver != "" && m.due(m.watchAt):
		return Op{Kind: GetDriver, Host: Host{ID: r.Driver}}
	}
	return Op{}
}

func (m *Member) drive() Op {
	r := m.record
	switch {
	case r.Phase != status.Rolling || r.Driver != m.ID:
		return Op{}
	case m.leaving:
		r.Driver = ""
		return m.put(r)
	case m.hosts != nil:
		if op := m.conclude(); op.Kind != 0 {
			return op
		}
		m.hosts = nil
	}
	if m.due(m.listAt) {
		return Op{Kind: ListHosts}
	}
	return Op{}
}

// conclude returns what the listed hosts call for, or nothing while the wave is under way.
func (m *Member) conclude() Op {
	r, over := m.record, m.now.Sub(m.since) >= patience
	if i := slices.IndexFunc(m.hosts, func(h Host) bool { return h.on(r.Attempt) == status.HostFailed }); i >= 0 {
		return m.put(r.halted(Halt{Host: m.hosts[i].ID, Reason: m.hosts[i].Reason}))
	}
	open := r.Wave == 0 && !over && slices.ContainsFunc(m.hosts, func(h Host) bool { return !h.Left && h.on(r.Attempt) == "" })
	var wave []Host
	for _, id := range r.Hosts {
		h := Host{ID: id}
		if i, found := m.find(id); found {
			h = m.hosts[i]
		}
		switch state := h.on(r.Attempt); {
		case final(state):
			wave = append(wave, h)
		case state == status.HostApplying && m.silent(h):
			return m.put(r.halted(Halt{Host: id, Reason: "the host stopped reporting during its turn, possibly because of the change"}))
		case state == status.HostApplying, state == status.HostWaiting && !h.Left && !over:
			open = true
		default: // this swap and the host's own claim cannot both win
			h.Attempt, h.State, h.Reason = r.Attempt, status.HostSkipped, ""
			return Op{Kind: PutOther, Host: h}
		}
	}
	if open {
		return Op{}
	}
	return m.put(m.after(wave))
}

// after returns the record that follows a wave with these reports.
func (m *Member) after(wave []Host) Record {
	r := m.record
	count := func(hosts []Host, state status.HostState) (n int) {
		for _, h := range hosts {
			if h.on(r.Attempt) == state {
				n++
			}
		}
		return n
	}
	present := slices.DeleteFunc(slices.Clone(m.hosts), func(h Host) bool { return h.Left })
	passed := count(m.hosts, status.HostPassed) > 0
	if r.Fleet = len(present) - count(present, ""); !passed && count(wave, status.HostUnwell) > 0 {
		r.Unwell++
	}
	if count(wave, status.HostPassed) > 0 {
		r.Size *= 2
	}
	r.Size = max(1, min(cmp.Or(r.Size, m.Canary), cmp.Or(m.MaxHosts, r.Fleet*m.MaxPercent/100), mostInWave))
	var next []string
	for _, h := range present {
		if h.on(r.Attempt) == status.HostWaiting && len(next) < r.Size {
			next = append(next, h.ID)
		}
	}
	switch same := count(present, status.HostSame); {
	case r.Unwell >= mostUnwell && !passed:
		return r.halted(Halt{Reason: fmt.Sprintf("%d waves had only hosts that were unhealthy or failing both before and after the change", mostUnwell)})
	case len(next) > 0:
		r.Wave, r.Hosts, r.Promoted = r.Wave+1, next, false
		return r
	// A few hosts whose files stay the same do not speak for many that have not answered.
	case passed, same > 0 && same == r.Fleet && 2*same >= len(present):
		return r.settled(r.Candidate)
	}
	return r.halted(Halt{Unproven: true, Reason: "no host that the change affects was able to try it; the rollout restarts when one is"})
}
