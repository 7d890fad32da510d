package rollout

import (
	"fmt"
	"slices"
	"time"

	"github.com/confd/confd/resource/status"
)

const (
	// healthyFor is the least that a service which has recovered must stay healthy.
	healthyFor = 3 * time.Second
	// A key that another process has written is taken back after reclaim, so that it notices too.
	reclaim, twinMemory = 5 * time.Second, 10 * time.Minute
	longestReason       = 500
)

// Local is how the host's own files and service stand.
type Local struct {
	// Runs is the version that the rest is about. Settled says that its files have had their verdict.
	Runs    string
	Settled bool
	Paused  bool
	// Changed says that a file has gone in since. Err is a failure that has come since, and Ailing one from before.
	Changed     bool
	Err, Ailing error
	// Unhealthy is how health_cmd has last failed, and HealthyAt when it has last passed.
	Unhealthy error
	HealthyAt time.Time
}

// host is the part of a member that reports, and takes its turn.
type host struct {
	own      Host
	ownKnown bool
	// started says that its key has been read once, and registered that this process has written it since.
	started, registered, leaving bool
	wroteAt, twinAt              time.Time
	local                        Local

	// compared is the attempt whose candidate has been compared, and same the answer.
	compared uint64
	same     bool
	// confirming says that the record is being read after the claim of a turn.
	confirming bool
	// took is the attempt whose candidate it runs, and verdict its report on the last turn that it has ended.
	took    uint64
	turn    *turn
	verdict Report
	// failed is the kind of the last op that has.
	failed OpKind
}

// turn has the times at which it began, at which the files had their verdict, and since which the service has been healthy.
type turn struct {
	began, settled, healthy time.Time
	// unwell says that the service was unhealthy before.
	unwell bool
}

// OnTurn reports whether the member needs to know how the service stands, as often as that can be said.
func (m *Member) OnTurn() bool { return m.turn != nil }

// Leave has the member sign off. Once Next has no more work, it has.
func (m *Member) Leave() {
	if m.leaving, m.retryAt = true, (time.Time{}); m.turn != nil {
		m.end(status.HostFailed, "confd or its program stopped during this host's turn, or a resource was edited")
	}
}

func (m *Member) twinError() error {
	if m.twinAt.IsZero() || m.now.Sub(m.twinAt) > twinMemory {
		return nil
	}
	return fmt.Errorf("another daemon also has the host ID %s; give each its own with -host-id", m.ID)
}

func (m *Member) seeOwn(op Op, own Host) {
	r := m.record
	switch state := own.on(r.Attempt); {
	case op.Kind == PutOwn:
		m.wroteAt, m.registered = m.now, true
	case !m.started && state == status.HostPassed:
		m.took = r.Attempt
	case state == status.HostSkipped && m.took == r.Attempt: // its key was deleted, and the driver has counted it out
		m.took, m.turn = 0, nil
	case m.registered && own.Instance != m.Instance && own.Instance != "" && own.Version != m.own.Version:
		if m.twinAt = m.now; own.Left { // the last word of the process before it
			m.twinAt = time.Time{}
		}
	}
	m.own, m.ownKnown, m.started = own, true, true
}

// claimed reports whether its key says that its turn has begun, which it has yet to.
func (m *Member) claimed() bool {
	r := m.record
	return m.ownKnown && m.own.Instance == m.Instance && m.own.on(r.Attempt) == status.HostApplying && m.took != r.Attempt && m.verdict.Attempt != r.Attempt
}

// confirm begins the turn if the record that was read after the claim still names this host.
func (m *Member) confirm() {
	if r := m.record; m.confirming && m.claimed() && r.Phase == status.Rolling && slices.Contains(r.Hosts, m.ID) && !m.leaving {
		m.took, m.turn = r.Attempt, &turn{began: m.now}
	}
}

func (m *Member) end(state status.HostState, reason string) {
	m.verdict, m.turn = Report{Attempt: m.took, State: state, Reason: fmt.Sprintf("%.*s", longestReason, reason)}, nil
	if state != status.HostPassed {
		m.took = 0
	}
}

// judge ends the turn once there is a verdict.
func (m *Member) judge() {
	t, l, r := m.turn, m.local, m.record
	switch {
	case t == nil:
	case r.Phase != status.Rolling || r.Attempt != m.took:
		m.turn = nil
	case l.Paused:
		m.end(status.HostFailed, "the host was paused during its turn")
	case l.Runs == r.Candidate.ID && l.Err != nil:
		m.end(status.HostFailed, l.Err.Error())
	case m.due(t.began.Add(m.Limit + m.Recovery + m.Bake)):
		m.end(status.HostFailed, "the host's turn took longer than the timeouts of its commands allow")
	case l.Runs != r.Candidate.ID || !l.Settled && t.settled.IsZero():
	case l.Ailing != nil:
		m.end(status.HostUnwell, l.Ailing.Error())
	case !l.Changed:
		m.end(status.HostSame, "")
	default:
		m.bake(t)
	}
}

func (m *Member) bake(t *turn) {
	l, length := m.local, m.Bake
	if t.settled.IsZero() {
		t.settled, t.unwell = m.now, l.Unhealthy != nil
	}
	if m.record.Promoted {
		length = 0
	}
	if t.unwell {
		length = max(length, healthyFor)
	}
	switch {
	case l.Unhealthy != nil && !t.unwell:
		m.end(status.HostFailed, "during the bake, "+l.Unhealthy.Error())
	case l.Unhealthy != nil:
		if t.healthy = (time.Time{}); m.due(t.settled.Add(m.Recovery)) {
			m.end(status.HostUnwell, l.Unhealthy.Error())
		}
	case length == 0:
		m.end(status.HostPassed, "")
	case t.healthy.IsZero():
		t.healthy = m.now
	case l.HealthyAt.Sub(t.healthy) >= length:
		m.end(status.HostPassed, "")
	}
}

// ready reports whether the host has its verdict on the version that it wants.
func (m *Member) ready() bool { return m.want != "" && m.local.Runs == m.want && m.local.Settled }

// couldProve reports whether the host could try a change that none could.
func (m *Member) couldProve() bool {
	switch state := m.own.on(m.record.Attempt); {
	case m.leaving || m.local.Paused || !m.ready() || state == status.HostSame:
		return false
	case state == status.HostUnwell:
		return m.local.Unhealthy == nil && m.local.Ailing == nil && m.local.Err == nil && m.local.HealthyAt.After(m.progress)
	}
	return true
}

// report brings its key up to date, and the record after a failure.
func (m *Member) report() Op {
	if !m.ownKnown {
		return Op{Kind: GetOwn, Host: Host{ID: m.ID}}
	}
	r, own := m.record, m.own
	rolling, state := r.Phase == status.Rolling, own.on(r.Attempt)
	if rolling && !m.have[r.Candidate.ID] && (m.took == r.Attempt || !final(state) && !m.leaving) {
		return Op{Kind: Fetch, Copy: r.Candidate}
	}
	if rolling && m.compared != r.Attempt && !final(state) && state != status.HostApplying && !m.leaving {
		return Op{Kind: Compare, Record: r}
	}
	next := own
	next.Instance, next.Left, next.Twin = m.Instance, m.leaving, m.twinError() != nil
	if !m.local.Paused { // which keeps its files
		next.Runs = m.want
	}
	if state, reason := m.state(state); state != own.on(r.Attempt) {
		next.Attempt, next.State, next.Reason = r.Attempt, state, reason
	} else if own.State == status.HostApplying && (!rolling || own.Attempt != r.Attempt) {
		next.State = status.HostUndone
	}
	// Two processes with one id must not take the key from each other as fast as they can.
	if m.twinError() != nil && own.Instance != m.Instance && next.State == own.State && next.Attempt == own.Attempt && (m.leaving || !m.due(m.twinAt.Add(reclaim))) {
		return Op{}
	}
	beating := rolling && !m.leaving && (r.Driver == m.ID || m.turn != nil)
	switch {
	case next != own || beating && m.due(m.wroteAt.Add(beat)):
		return Op{Kind: PutOwn, Host: next}
	case rolling && state == status.HostFailed:
		return m.put(r.halted(Halt{Host: m.ID, Reason: own.Reason}))
	case rolling && m.claimed() && !m.leaving && slices.Contains(r.Hosts, m.ID):
		return Op{Kind: GetRecord}
	}
	return Op{}
}

// state returns what its key should say of the present attempt, where it says old.
func (m *Member) state(old status.HostState) (_ status.HostState, reason string) {
	r := m.record
	switch {
	case final(old):
		return old, ""
	case m.verdict.Attempt == r.Attempt && m.verdict.State != "":
		return m.verdict.State, m.verdict.Reason
	case r.Phase != status.Rolling:
		return old, ""
	case m.turn != nil:
		return status.HostApplying, ""
	case old == status.HostApplying && m.own.Instance != m.Instance:
		return status.HostFailed, "confd stopped during this host's turn, or two daemons have this host ID"
	case old == status.HostApplying && m.leaving:
		return status.HostSkipped, ""
	case old == status.HostApplying, m.leaving:
		return old, ""
	case m.same:
		return status.HostSame, ""
	case m.local.Paused:
		return status.HostPaused, ""
	case old == status.HostWaiting && m.ready() && slices.Contains(r.Hosts, m.ID):
		return status.HostApplying, ""
	}
	return status.HostWaiting, ""
}
