package rollout

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/resource/status"
)

var (
	seeds      = flag.Uint64("sim.seeds", 300, "how many seeds to run with a small fleet")
	largeSeeds = flag.Uint64("sim.large", 1, "how many seeds to run with 1,000 hosts")
	firstSeed  = flag.Uint64("sim.first", 0, "the first seed")
)

// The simulation runs the real protocol and the real store code. Each seed draws a fleet and a history.
func TestSimulation(t *testing.T) {
	for name, test := range map[string]struct {
		seeds uint64
		sizes []int
	}{"small": {*seeds, []int{1, 2, 3, 5, 8, 20}}, "large": {*largeSeeds, []int{1000}}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for seed := *firstSeed; seed < *firstSeed+test.seeds; seed++ {
				if fault := simulate(seed, test.sizes, nil); fault != "" {
					var trace []string
					simulate(seed, test.sizes, &trace)
					t.Fatalf("seed %d: %s\n%s", seed, fault, strings.Join(trace, "\n"))
				}
			}
		})
	}
}

func newWorld(seed uint64, sizes []int, trace *[]string) *world {
	w := &world{rng: rand.New(rand.NewPCG(seed, 2)), trace: trace, value: "0", items: map[string]backends.Item{}, ledger: newLedger()}
	w.config = Config{Canary: pick(w, 1, 1, 2), Bake: pick(w, 0, 5*time.Second, 30*time.Second), Recovery: 10 * time.Second, Limit: time.Minute}
	if w.config.MaxHosts = pick(w, 0, 0, 3, 1000); w.config.MaxHosts == 0 || sizes[0] > 100 {
		w.config.MaxHosts, w.config.MaxPercent = 0, pick(w, 10, 25, 100)
	}
	for i := range pick(w, sizes...) {
		m := &machine{w: w, id: fmt.Sprintf("host%04d", i), skew: time.Duration(w.rng.Int64N(int64(48*time.Hour))) - 24*time.Hour, rate: 1}
		w.machines = append(w.machines, m)
	}
	w.logf("%d hosts, %+v", len(w.machines), w.config)
	return w
}

func (w *world) close() {
	for _, m := range w.machines {
		m.kill()
	}
	for _, c := range w.operators {
		c.stop()
	}
}

func simulate(seed uint64, sizes []int, trace *[]string) string {
	w := newWorld(seed, sizes, trace)
	defer w.close()
	for _, m := range w.machines {
		m.indifferent, m.rate = w.rng.IntN(8) == 0, pick(w, 1, 1, 1, 1, 0.5, 10)
		m.start()
	}
	for range 10 + w.rng.IntN(30) {
		w.pass(pick(w, 0, 10*time.Millisecond, 300*time.Millisecond, time.Second, 2*time.Second, 6*time.Second, 20*time.Second))
		w.disturb()
	}
	w.logf("mend")
	w.down, w.changedAt = false, w.now
	w.pass(3 * time.Second) // those that are leaving have
	for _, m := range w.machines {
		m.cut, m.sick, m.paused, m.rate, m.skew = false, false, false, 1, m.skew+time.Duration(float64(w.now)*(m.rate-1))
		if w.rng.IntN(4) > 0 {
			m.start()
		}
		m.notify()
	}
	for range 120 {
		if w.pass(30 * time.Second); w.now-w.changedAt > 3*time.Minute {
			break
		}
	}
	w.checkRest()
	return w.fault
}

func (w *world) write(value string) {
	w.logf("write %q", value)
	w.value, w.excused = value, true
	w.notifyAll()
}

func (w *world) notifyAll() {
	for _, m := range w.machines {
		w.after(w.latency(), m.notify)
	}
}

// victims favours the hosts that matter at the moment.
func (w *world) victims() (some []*machine) {
	aim, share := pick(w, append([]string{w.record.Driver}, w.record.Hosts...)...), pick(w, 0, 0, 0.05, 0.5)
	for _, m := range w.machines {
		if m.id == aim || w.rng.Float64() < share {
			some = append(some, m)
		}
	}
	return append(some, pick(w, w.machines...))[:max(1, len(some))]
}

func (w *world) disturb() {
	each := func(what string, do func(*machine)) {
		for _, m := range w.victims() {
			w.logf("%s: %s", m.id, what)
			do(m)
		}
	}
	switch kind := w.rng.IntN(20); kind {
	case 0:
		each("kill", (*machine).kill)
	case 1:
		each("stop", (*machine).leave)
	case 2:
		each("restart", func(m *machine) { m.kill(); m.start() })
	case 3:
		w.logf("start all")
		for _, m := range w.machines {
			m.start()
		}
	case 4:
		length := pick(w, time.Second, 20*time.Second, time.Minute)
		each(fmt.Sprint("cut for ", length), func(m *machine) {
			m.cut = true
			w.after(length, func() { m.cut = false; m.notify() })
		})
	case 5:
		length := pick(w, time.Second, 20*time.Second, time.Minute)
		each(fmt.Sprint("freeze for ", length), func(m *machine) { m.thawAt = w.now + length })
	case 6:
		each("pause or resume", func(m *machine) { m.paused = !m.paused; m.step() })
	case 7:
		each("sick or well", func(m *machine) { m.sick = !m.sick; m.step() })
	case 8:
		w.logf("the store is down")
		w.down = true
		w.after(pick(w, time.Second, 40*time.Second), func() { w.down = false; w.notifyAll() })
	case 9:
		each("its clock jumps", func(m *machine) { m.skew += time.Hour; m.step() })
	case 10, 11:
		w.command(pick(w, "abort", "retry", "retry", "promote", "release"))
	case 12:
		w.write(w.values[w.record.Released.ID])
	case 13, 14, 15:
		w.write(fmt.Sprint(w.count, pick(w, "", "", "", " bad", " slow")))
	}
}

func (w *world) command(name string) {
	w.logf("rollout %s", name)
	c := &client{w: w, cut: new(bool), thawAt: new(time.Duration)}
	w.operators = append(w.operators, c)
	c.run(func() {
		s, ctx := c.store(), context.Background()
		w.commanding++
		_ = map[string]func(context.Context) error{ // it may not apply now
			"abort": s.Abort, "promote": s.Promote, "release": s.Release, "reset": s.Reset,
			"retry": func(ctx context.Context) error { return s.Retry(ctx, time.Time{}) },
		}[name](ctx)
		w.after(time.Minute, func() { w.commanding-- }) // a swap that has timed out may yet be made
	})
}

// ledger is what the invariants need to know of the past.
type ledger struct {
	record    Record
	changedAt time.Duration
	values    map[string]string // by id
	released  map[string]bool
	// named has each version with the hosts that a wave has named for it.
	named map[[2]string]bool
	// claimed has the last attempt in which each host has begun a turn that the record then gave it.
	claimed map[string]uint64
	// These are by attempt.
	passed, failed map[uint64]bool
	// refused is the candidate of the last halt for a failure, and excused says that keys were written since its proposal.
	refused    string
	excused    bool
	commanding int
	operators  []*client
}

func newLedger() ledger {
	return ledger{values: map[string]string{"": "0"}, released: map[string]bool{}, named: map[[2]string]bool{}, passed: map[uint64]bool{}, failed: map[uint64]bool{}, claimed: map[string]uint64{}}
}

func (w *world) allowed() int {
	return max(1, min(w.config.MaxHosts+len(w.machines)*w.config.MaxPercent/100, mostInWave))
}

func (w *world) checkSwap(key string, value []byte) {
	if !strings.HasPrefix(key, "/rollouts/edge/") {
		w.failf("%s is written, outside the path", key)
	}
	switch path.Base(path.Dir(key)) {
	case "hosts":
		h := hostOf(backends.Item{Key: key, Value: value})
		if w.trace != nil && len(w.machines) < 100 {
			w.logf("  %s: %s in %d, left %t", h.ID, h.State, h.Attempt, h.Left)
		}
		if h.State == status.HostApplying && w.record.Phase == status.Rolling && w.record.Attempt == h.Attempt && slices.Contains(w.record.Hosts, h.ID) {
			w.claimed[h.ID] = h.Attempt
		}
		w.passed[h.Attempt] = w.passed[h.Attempt] || h.State == status.HostPassed
		w.failed[h.Attempt] = w.failed[h.Attempt] || h.State == status.HostFailed
		return
	case covers.Hash():
		var r Record
		if err := json.Unmarshal(value, &r); err != nil {
			w.failf("the record is %q", value)
		}
		w.checkRecord(w.record, r)
		w.record, w.changedAt = r, w.now
		w.notifyAll()
	}
	for _, c := range []Copy{w.record.Released, w.record.Candidate} {
		packed := w.items[path.Join("/rollouts/edge", covers.Hash(), "versions", c.Name, "0")].Value
		if _, known := w.values[c.ID]; c.ID != "" && packed == nil {
			w.failf("the record names the copy %s, which is gone", c.Name)
		} else if !known {
			v, _ := decodeVersion(packed)
			w.values[c.ID] = valueOf(v)
		}
	}
}

func (w *world) checkRecord(last, r Record) {
	w.logf("record: %s, attempt %d, wave %d %.60s, driver %s, %v", r.Phase, r.Attempt, r.Wave, fmt.Sprint(r.Hosts), r.Driver, r.Halt)
	w.released[r.Released.ID] = true
	for _, id := range r.Hosts {
		w.named[[2]string{r.Candidate.ID, id}] = true
	}
	switch same := r.Attempt == last.Attempt; {
	case len(r.Hosts) > w.allowed():
		w.failf("a wave has %d hosts", len(r.Hosts))
	case same && r.Wave > last.Wave && w.failed[r.Attempt]:
		w.failf("a wave starts after a failure")
	case same && r.Released.ID != last.Released.ID && last.Origin != "" && (w.failed[r.Attempt] || !w.passed[r.Attempt] && !w.someIndifferent()):
		w.failf("a version is released that has failed, or that no host has passed")
	case !same && r.Candidate.ID == w.refused && r.Phase == status.Rolling && !w.excused && w.commanding == 0:
		w.failf("a version that has failed is tried again")
	}
	if r.Attempt != last.Attempt {
		w.refused, w.excused = "", versionOf(w.value).ID() != r.Candidate.ID
	}
	if r.Phase == status.Halted && !r.Halt.Unproven {
		w.refused = r.Candidate.ID
	}
}

func (w *world) someIndifferent() bool {
	return slices.ContainsFunc(w.machines, func(m *machine) bool { return m.indifferent })
}

// checkRun is what must hold whenever a host takes other keys.
func (w *world) checkRun(m *machine) {
	if len(w.machines) < 100 {
		w.logf("  %s runs %q", m.id, w.values[m.runs])
	}
	if !w.released[m.runs] && !w.named[[2]string{m.runs, m.id}] {
		w.failf("%s runs %q, for which no wave has named it", m.id, w.values[m.runs])
	}
	if !m.member.OnTurn() {
		return
	}
	attempt, onTurn, running := m.member.took, 0, 0
	if w.claimed[m.id] != attempt {
		w.failf("%s takes a turn that it has not claimed, or that was over by then", m.id)
	}
	for _, other := range w.machines {
		if other.daemon != nil && other.member != nil && other.member.took == attempt {
			if running++; other.member.OnTurn() {
				onTurn++
			}
		}
	}
	if onTurn > w.allowed() {
		w.failf("%d hosts are on their turn", onTurn)
	}
	if running > w.config.Canary && !w.passed[attempt] {
		w.failf("%d hosts run a candidate that none has passed", running)
	}
}

// checkRest is what must hold some time after the faults and writes have stopped.
func (w *world) checkRest() {
	r, present, calls := w.record, versionOf(w.value).ID(), w.calls
	alive := slices.DeleteFunc(slices.Clone(w.machines), func(m *machine) bool { return m.daemon == nil })
	switch {
	case len(alive) == 0:
	case r.Phase == status.Rolling, r.outdated(present):
		w.failf("it ends %s, with %q released and %q in the store", r.Phase, w.values[r.Released.ID], w.value)
	case r.Phase == status.Halted && r.Halt.Unproven && slices.ContainsFunc(alive, func(m *machine) bool { return !m.indifferent }) && !strings.Contains(w.values[r.Released.ID], " "):
		w.failf("it stays halted, although a host could try the change")
	}
	for _, m := range alive {
		if m.member == nil {
			w.failf("%s has never joined", m.id)
		} else if _, err := m.member.Status(); m.runs != r.Released.ID || err != nil {
			w.failf("%s ends with %q and %v, where %q is released", m.id, w.values[m.runs], err, w.values[r.Released.ID])
		}
	}
	if w.pass(time.Minute); w.calls-calls > 10*len(alive) {
		w.failf("at rest, %d hosts make %d calls in a minute", len(alive), w.calls-calls)
	}
}

func calmWorld(t *testing.T, hosts int) *world {
	w := newWorld(1, []int{hosts}, nil)
	t.Cleanup(func() {
		if w.close(); w.fault != "" {
			t.Error(w.fault)
		}
	})
	w.config = Config{Canary: 1, MaxPercent: 25, Bake: 10 * time.Second, Recovery: 10 * time.Second, Limit: time.Minute}
	for _, m := range w.machines {
		m.start()
	}
	w.pass(time.Minute)
	return w
}

// await passes time until the record has that phase and the store's keys, and returns the sizes of the waves meanwhile.
func (w *world) await(t *testing.T, phase status.Phase) (sizes string) {
	t.Helper()
	for limit, wave := w.now+10*time.Minute, 0; w.now < limit; w.pass(10 * time.Millisecond) {
		if w.record.Wave != wave && w.record.Phase == status.Rolling {
			wave, sizes = w.record.Wave, sizes+" "+strconv.Itoa(len(w.record.Hosts))
		}
		if w.record.Phase == phase && (phase == status.Rolling || !w.record.outdated(versionOf(w.value).ID())) {
			return strings.TrimSpace(sizes)
		}
	}
	t.Fatalf("the record is %+v, and not %s", w.record, phase)
	return ""
}

func TestWavesGrow(t *testing.T) {
	w := calmWorld(t, 1000)
	w.write("1")
	calls := w.calls
	if sizes := w.await(t, status.Released); sizes != "1 2 4 8 16 32 64 128 250 250 245" {
		t.Errorf("the waves have %s hosts", sizes)
	}
	if each := (w.calls - calls) / 1000; each > 40 {
		t.Errorf("a change costs each host %d calls", each)
	}
	w.write("2 slow")
	if sizes := w.await(t, status.Halted); sizes != "1" || w.record.Halt.Host != "host0000" {
		t.Errorf("a bad change has had the waves %s, and %v", sizes, w.record.Halt)
	}
	w.write("1")
	w.await(t, status.Released)
	w.pass(time.Minute)
	if len(w.names) != 1002 {
		t.Errorf("the store has %d keys, for a record, a copy and 1,000 hosts", len(w.names))
	}
}

func TestChangeThatAltersNoFileNeedsNoWave(t *testing.T) {
	w := calmWorld(t, 20)
	for _, m := range w.machines {
		m.indifferent = true
	}
	w.machines[3].kill()
	w.write("1")
	if sizes := w.await(t, status.Released); sizes != "" {
		t.Errorf("the waves have %s hosts", sizes)
	}
}

func TestKilledCanaryHalts(t *testing.T) {
	w := calmWorld(t, 20)
	w.write("1")
	for !w.machines[0].member.OnTurn() {
		w.pass(10 * time.Millisecond)
	}
	w.machines[0].kill()
	if w.await(t, status.Halted); w.record.Halt.Host != "host0000" || w.record.Wave != 1 {
		t.Errorf("the record is %+v", w.record)
	}
	w.command("retry")
	w.await(t, status.Released)
}

func TestUnwellHostsProveNothing(t *testing.T) {
	w := calmWorld(t, 20)
	for _, m := range w.machines {
		m.sick = true
	}
	w.write("1")
	if sizes := w.await(t, status.Halted); sizes != "1 1 1" {
		t.Errorf("the waves have %s hosts", sizes)
	}
}

func TestTwinsAreReported(t *testing.T) {
	w := calmWorld(t, 3)
	twin := &machine{w: w, id: "host0001", rate: 1}
	defer twin.kill()
	twin.start()
	w.pass(time.Minute)
	for _, m := range []*machine{twin, w.machines[1]} {
		if _, err := m.member.Status(); err == nil || !strings.Contains(err.Error(), "-host-id") {
			t.Errorf("the error is %v", err)
		}
	}
	twin.kill()
	w.pass(twinMemory + time.Minute)
	w.checkRest()
}

func TestBadRecordChangesNothing(t *testing.T) {
	key := path.Join("/rollouts/edge", covers.Hash(), "record")
	for want, spoil := range map[string]func(*Record) any{
		"damaged":       func(*Record) any { return "{" },
		"format 2":      func(r *Record) any { r.Format = 2; return r },
		"is older":      func(r *Record) any { r.Counter = 0; return r },
		"is not the on": func(r *Record) any { r.Origin = "other"; return r },
		"is gone":       func(*Record) any { return nil },
	} {
		w := calmWorld(t, 3)
		w.write("1")
		w.await(t, status.Released)
		w.pass(time.Second)
		r := w.record
		value, _ := json.Marshal(spoil(&r))
		if w.items[key] = (backends.Item{Key: key, Value: value, Version: "spoilt"}); want == "is gone" {
			delete(w.items, key)
			w.names = slices.DeleteFunc(w.names, func(name string) bool { return name == key })
		}
		w.write("2")
		w.machines[2].kill()
		w.machines[2].start()
		w.pass(time.Minute)
		if _, err := w.machines[0].member.Status(); err == nil || !strings.Contains(err.Error(), want) || w.values[w.machines[0].runs] != "1" || w.machines[2].runs != "" {
			t.Errorf("%s: the error is %v, and the host runs %q", want, err, w.values[w.machines[0].runs])
		}
		w.command("reset")
		w.pass(time.Minute)
		w.write("3")
		w.await(t, status.Released)
		w.pass(time.Minute)
		w.checkRest()
	}
}
