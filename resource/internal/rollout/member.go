package rollout

import (
	"cmp"
	"errors"
	"math"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/resource/status"
)

// Keys are proposed once they have been Quiet, or have kept changing for LongestQuiet.
const (
	Quiet        = time.Second
	LongestQuiet = 10 * time.Second
)

const (
	// A driver and a host on its turn write their key at each beat. patience is how long any host is waited for.
	beat, patience = 5 * time.Second, 15 * time.Second
	// perHost stretches the checks that every host makes, so that a large fleet costs the store no more than a small one.
	perHost = 30 * time.Millisecond
	// stagger spreads what every host would do at one moment, among about that many hosts.
	stagger, staggered       = time.Second, 10_000
	firstRetry, longestRetry = 250 * time.Millisecond, 5 * time.Second
)

// Config is one host's settings. The driver's size the waves.
type Config struct {
	ID, Instance string
	Canary       int
	// A wave has at most MaxHosts or, if that is 0, MaxPercent of the hosts.
	MaxHosts, MaxPercent int
	Bake                 time.Duration
	// Recovery is how long a service that was unhealthy gets to recover, and Limit how long a turn may take before its bake.
	Recovery, Limit time.Duration
	// ReadOnly follows the released version, and takes no part.
	ReadOnly bool
	// Random returns a number in [0, 1).
	Random func() float64
}

// OpKind is a kind of work for the caller.
type OpKind int

// All but Compare are for [Store.Do].
const (
	GetRecord OpKind = iota + 1
	PutRecord
	GetOwn
	PutOwn
	GetDriver
	PutOther
	ListHosts
	Fetch
	Propose
	Tidy
	// Compare asks whether the candidate gives this host the files that the released version does.
	Compare
)

// Op is one piece of work. Version is that of the record's key.
type Op struct {
	Kind    OpKind
	Record  Record
	Version string
	Host    Host
	Hosts   []Host
	Copy    Copy
}

// Result answers an Op.
type Result struct {
	Err     error
	Record  Record
	Version string
	Host    Host
	Hosts   []Host
	// Keys are the version of that ID, which the caller keeps for as long as the member Needs it.
	ID   string
	Keys Version
	Same bool
}

// Member is one host's part. Tell it what happens, and ask Next what to do and Want which keys to render.
type Member struct {
	Config
	now time.Time

	record  Record
	version string
	Seen    Seen
	// stale asks for the record, and checkAt is when it and the own key are read anyway. Progress is when it last changed.
	stale             bool
	checkAt, progress time.Time
	// fault is why the record is not followed, and err how the last op has failed.
	fault, err error

	// keys is the id of the store's staged keys, which have kept changing from firstChange to lastChange.
	keys                    string
	firstChange, lastChange time.Time
	// delay is this host's share of the stagger.
	delay time.Duration
	have  map[string]bool
	want  string

	host
	driver

	op       Op
	failures int
	retryAt  time.Time
	wake     time.Time
}

// NewMember returns one that has yet to read the record.
func NewMember(c Config, seen Seen) *Member {
	return &Member{Config: c, Seen: seen, stale: true, have: map[string]bool{}}
}

// Want returns the id of the version to render, or "" before there is one.
func (m *Member) Want() string { return m.want }

// Needs reports whether the caller must keep that version.
func (m *Member) Needs(id string) bool { return m.have[id] }

// Keys tells of the store's staged keys. An empty id says that they are not known.
func (m *Member) Keys(now time.Time, id string) {
	if id == m.keys {
		return
	}
	if m.keys, m.lastChange = id, now; m.firstChange.IsZero() {
		m.firstChange = now
	}
}

// Stale says that the record may have changed.
func (m *Member) Stale() { m.stale = true }

// Status returns how the rollout stands here.
func (m *Member) Status() (status.Rollout, error) {
	s := status.Rollout{Phase: m.record.Phase, Attempt: m.record.Attempt, Wave: m.record.Wave, Host: m.own.on(m.record.Attempt), Progress: m.progress}
	if m.record.Halt != nil {
		s.Reason = m.record.Halt.String()
	}
	if m.failures > 2 { // one that a retry mends is no news
		return s, cmp.Or(m.fault, m.err)
	}
	return s, cmp.Or(m.fault, m.twinError())
}

// Cause names the first keys that the candidate changes.
func (m *Member) Cause() string {
	return status.Cause{Kind: status.Keys, Keys: m.record.Keys, MoreKeys: m.record.MoreKeys}.Text(3)
}

// due reports whether t has come, and otherwise has Next called again then.
func (m *Member) due(t time.Time) bool {
	if t.After(m.now) && (m.wake.IsZero() || t.Before(m.wake)) {
		m.wake = t
	}
	return !t.After(m.now)
}

// Next returns the work to do now, if any, and the time at which to ask again unless something happens. There is one
// Op at a time, but call it while that is under way too: a host goes back although the store does not answer.
func (m *Member) Next(now time.Time, local Local) (Op, time.Time) {
	m.now, m.wake, m.local = now, time.Time{}, local
	m.judge()
	m.choose()
	if m.op.Kind != 0 || !m.due(m.retryAt) {
		return Op{}, m.wake
	}
	if m.due(m.checkAt) {
		m.stale, m.ownKnown, m.checkAt = true, false, now.Add(m.stretched())
	}
	if m.op = m.next(); m.op.Kind == GetRecord {
		m.stale, m.confirming = false, m.claimed()
	}
	return m.op, m.wake
}

func (m *Member) stretched() time.Duration {
	return patience + time.Duration(m.Random()*float64(m.record.Fleet)*2*float64(perHost))
}

func (m *Member) next() Op {
	r := m.record
	switch {
	case m.stale:
		return Op{Kind: GetRecord}
	case m.fault != nil && m.version == "":
		return Op{}
	case !m.have[r.Released.ID]:
		return Op{Kind: Fetch, Copy: r.Released}
	case m.ReadOnly:
		return Op{}
	}
	for _, step := range []func() Op{m.report, m.drive, m.propose, m.takeOver} {
		if op := step(); op.Kind != 0 {
			return op
		}
	}
	return Op{}
}

func (m *Member) put(r Record) Op { return Op{Kind: PutRecord, Record: r, Version: m.version} }

func (m *Member) propose() Op {
	if m.keys == "" || !m.record.outdated(m.keys) {
		m.firstChange = time.Time{}
		if h := m.record.Halt; h != nil && h.Unproven && m.keys != "" && m.couldProve() && m.due(m.progress.Add(Quiet+m.delay)) {
			return m.put(m.record.again(m.ID, m.now))
		}
		return Op{}
	}
	at := m.lastChange.Add(Quiet)
	if limit := m.firstChange.Add(LongestQuiet); !m.firstChange.IsZero() && limit.Before(at) {
		at = limit
	}
	if m.leaving || !m.due(at.Add(m.delay)) || !m.due(m.progress.Add(m.delay)) {
		return Op{}
	}
	return Op{Kind: Propose, Record: m.record, Version: m.version, Host: Host{ID: m.ID}}
}

// choose works out the version to render.
func (m *Member) choose() {
	r := m.record
	switch {
	case r.Phase == status.Rolling && m.took == r.Attempt:
		if m.have[r.Candidate.ID] {
			m.want = r.Candidate.ID
		}
	case r.Phase == status.Rolling && !m.started && !m.ReadOnly: // its own key may say that it has passed
	case m.have[r.Released.ID]:
		m.want = r.Released.ID
	}
	for id := range m.have {
		if id != m.want && id != r.Released.ID && id != r.Candidate.ID {
			delete(m.have, id)
		}
	}
}

// Done answers the last Op.
func (m *Member) Done(now time.Time, result Result) {
	op := m.op
	m.now, m.op = now, Op{}
	if op.Kind == GetRecord && result.Err == nil {
		result.Err = m.Seen.Admits(result.Record)
	}
	if op.Kind == Propose && result.ID != "" {
		m.keys = result.ID // fresher than what it was told
	}
	if result.Err != nil {
		m.fail(op, result.Err)
		return
	}
	if op.Kind != GetRecord && op.Kind != GetOwn || op.Kind == m.failed { // which follow any failure
		m.failures, m.err = 0, nil
	}
	switch op.Kind {
	case GetRecord:
		m.follow(result.Record, result.Version)
		m.confirm()
	case PutRecord, Propose:
		if m.firstChange = (time.Time{}); result.Version != "" {
			m.wrote(op, result.Record)
			m.follow(result.Record, result.Version)
		}
	case GetOwn, PutOwn:
		m.seeOwn(op, result.Host)
	case Fetch:
		m.have[result.ID], m.fault = true, nil
	case Compare:
		m.compared, m.same = op.Record.Attempt, result.Same
	default:
		m.driverDone(op, result)
	}
}

func (m *Member) fail(op Op, err error) {
	switch op.Kind {
	case GetOwn, PutOwn:
		m.ownKnown = false
	case PutOther:
		m.hosts = nil
	}
	if m.stale = m.stale || op.Kind != PutOwn && op.Kind != PutOther; errors.Is(err, backends.ErrConflict) {
		return
	}
	// While the store is away, nobody can be heard.
	m.resetWaits()
	m.failures, m.err, m.failed = m.failures+1, err, op.Kind
	m.retryAt = m.now.Add(time.Duration(float64(min(firstRetry<<min(m.failures-1, 10), longestRetry)) * (1 - m.Random()/2)))
	// A copy may also be gone because the record has moved on.
	if errors.Is(err, ErrBadRecord) && (op.Kind == GetRecord || m.failures > 1) {
		if m.fault = err; op.Kind == GetRecord {
			m.version = ""
		}
	}
}

func (m *Member) follow(r Record, version string) {
	if m.version == "" {
		m.fault = nil
	}
	last := m.record
	if m.version = version; r.Origin == last.Origin && r.Counter == last.Counter {
		return
	}
	m.record, m.progress, m.Seen, m.fault = r, m.now, Seen{r.Origin, r.Counter}, nil
	// Few draw an early time, so that the first has mostly finished before the second begins.
	m.delay = time.Duration(float64(stagger) * max(0, 1+math.Log(m.Random())/math.Log(staggered)))
	if r.Origin != last.Origin && last.Origin != "" {
		m.host, m.took = host{started: true, leaving: m.leaving}, 0
	}
	if r.Attempt != last.Attempt || r.Wave != last.Wave || r.Driver != last.Driver {
		m.hosts, m.listAt = nil, time.Time{}
		m.resetWaits()
	}
}
