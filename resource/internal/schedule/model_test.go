package schedule_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/confd/confd/resource/internal/schedule"
)

var (
	seeds     = flag.Uint64("model.seeds", 5000, "how many seeds to run")
	firstSeed = flag.Uint64("model.first", 0, "the first seed")
)

// The model runs the real scheduler and the real transaction on simulated time, with stand-ins
// for the renderers, the disk and the commands. Each seed draws a confdir and a history.
func TestModel(t *testing.T) {
	const shards = 2
	for shard := range uint64(shards) {
		t.Run(fmt.Sprint(shard), func(t *testing.T) {
			t.Parallel()
			for seed := *firstSeed + shard; seed < *firstSeed+*seeds; seed += shards {
				if w := simulate(seed, false); w.fault != "" {
					t.Fatalf("seed %d: %s\n%s", seed, w.fault, strings.Join(simulate(seed, true).trace, "\n"))
				}
			}
		})
	}
}

func simulate(seed uint64, traced bool) *world {
	w := newWorld(rand.New(rand.NewPCG(seed, 1)), traced)
	defer w.crash()
	w.boot()
	w.pass(time.Minute)
	for range 4 + w.rng.IntN(12) {
		w.disturb()
		w.pass(pick(w, 0, 0, 50*time.Millisecond, time.Second, 4*time.Second, 18*time.Second, 2*time.Minute))
	}
	w.mend()
	w.pass(15 * time.Minute)
	w.checkRest()
	return w
}

func pick[T any](w *world, from ...T) T { return from[w.rng.IntN(len(from))] }
func (w *world) oneIn(n int) bool       { return w.rng.IntN(n) == 0 }

// disturb makes one thing happen.
func (w *world) disturb() {
	r := pick(w, w.resources...)
	switch w.rng.IntN(19) {
	case 0:
		r.template = content{n: r.template.n + 1, flaw: pick(w, sound, sound, failsRender, failsCheck, failsVerify, failsReload, failsHealth)}
		w.logf("edit the template of %s to %v", r.name, r.template)
		w.replan(r)
	case 1:
		r.service.command++
		w.logf("edit the reload_cmd of %s", r.service.name)
		w.replan(nil)
	case 2:
		// One that comes back while its old transaction is open is kept off by the lock, which is not modelled.
		if r.bundle == "" && !r.needed && r.pair == nil && (!r.absent || r.service.open == 0) {
			r.absent = !r.absent
			w.logf("%s is absent: %t", r.name, r.absent)
			w.replan(nil)
		}
	case 3:
		if dest := pick(w, r.dests()...); r.service.open == 0 && r.pair == nil && w.disk[dest].exists() && w.store[dest].exists() {
			w.logf("drift of %s", dest)
			w.disk[dest] = file{drifted: true}
		}
	case 4:
		r.service.down = !r.service.down
		w.logf("%s is down: %t", r.service.name, r.service.down)
		w.misjudged = w.misjudged || r.service.open > 0
	case 5:
		w.hangs = pick(w, "render", "check", "verify", "reload")
		w.logf("the next %s hangs", w.hangs)
	case 6:
		w.sighup()
	case 7:
		w.logf("crash")
		w.crashed = true
		w.crash()
		w.boot()
	case 8:
		w.pause(r)
	case 9:
		w.resume()
	case 10:
		w.rollBack(r)
	default:
		w.writeAny()
	}
}

func (w *world) writeAny() {
	w.writes++
	change := map[string]content{}
	for _, r := range w.resources {
		for _, dest := range r.dests() {
			if !w.oneIn(3) {
				continue
			}
			value := content{n: w.writes, flaw: pick(w, sound, sound, sound, sound, sound, failsRender, failsCheck, failsVerify, failsReload, failsHealth), token: w.rng.IntN(2)}
			if r.forEach && w.oneIn(4) {
				value = content{}
			}
			for _, other := range w.resources {
				if r.bundle != "" && other.bundle == r.bundle {
					change[other.name] = value
				}
			}
			change[dest] = value
		}
	}
	w.write(change)
}

// mend ends the faults. It touches nothing that is sound, so what was only a bystander must come back by itself.
func (w *world) mend() {
	w.logf("mend")
	w.hangs = ""
	w.resume()
	for _, r := range w.resources {
		w.misjudged = w.misjudged || r.service.down && r.service.open > 0
		r.service.down = false
		for r.absent && r.service.open > 0 && w.fault == "" {
			w.pass(10 * time.Millisecond)
		}
		if r.absent && slices.ContainsFunc(r.dests(), func(dest string) bool {
			return w.disk[dest].has(failsReload) || w.disk[dest].has(failsVerify) || w.disk[dest].has(failsHealth)
		}) {
			r.absent = false
			w.replan(nil)
		}
	}
	for _, r := range w.resources {
		w.writes++
		change := map[string]content{}
		for _, dest := range r.dests() {
			value := w.store[dest]
			if r.pair != nil && r.after[r.pair] {
				value.token = w.store[r.pair.name].token
			}
			if value.flaw = sound; value != w.store[dest] {
				change[dest] = content{w.writes, sound, value.token}
			}
			for _, other := range w.resources {
				if _, changed := change[dest]; changed && r.bundle != "" && other.bundle == r.bundle {
					change[other.name] = change[dest]
				}
			}
		}
		if w.write(change); r.template.flaw != sound {
			r.template = content{n: r.template.n + 1}
			w.logf("mend the template of %s", r.name)
			w.replan(r)
		}
		w.pass(pick(w, 0, time.Second, 18*time.Second))
	}
	// A service that comes back between two reloads of one transaction makes good content look refused.
	if w.pass(10 * time.Minute); w.misjudged {
		w.sighup()
	}
}

// checkReload is what must hold whenever a service is reloaded. Its transaction took no more changes after closed.
func (w *world) checkReload(s *service, closed time.Time) {
	for _, r := range w.resources {
		if r.absent || r.service != s && (s.verify == "" || r.service.verify != s.verify) {
			continue
		}
		for _, dest := range r.dests() {
			if f := w.disk[dest]; r.check && f.has(failsCheck) {
				w.failf("the reload of %s sees %s, which its check has refused", s.name, dest)
			}
		}
		for _, other := range w.resources {
			if a, b := w.disk[r.name], w.disk[other.name]; r.service == s && r.bundle != "" && r.bundle == other.bundle && !a.drifted && !b.drifted && a.value != b.value {
				w.failf("the reload of %s sees half of a bundle: %v and %v", s.name, a, b)
			}
		}
	}
	if s.verify != "" && !w.passes(func(other *service) bool { return other.verify == s.verify }, failsVerify) {
		w.failf("the reload of %s sees files that verify_cmd refuses", s.name)
	}
	w.checkWhole(s, closed)
}

// checkWhole looks for a write to the store of which s is about to get only a part.
func (w *world) checkWhole(s *service, closed time.Time) {
	for _, write := range w.log {
		var has, lacks []string
		for _, dest := range slices.Sorted(maps.Keys(write.change)) {
			switch r, f := w.owner(dest), w.disk[dest]; {
			case r.service != s || r.absent || f.drifted || !write.change[dest].exists() || !w.store[dest].exists():
			case f.value.n >= write.n && s.loaded[dest].value.n < write.n:
				has = append(has, dest)
			case w.version(dest) < write.n:
				lacks = append(lacks, dest)
			}
		}
		for _, dest := range lacks {
			r := w.owner(dest)
			since := w.behindSince(r)
			for _, renderer := range w.renderers {
				if at := renderer.wokenAt; slices.Contains(renderer.resources, r) && !at.IsZero() && at.Before(since) {
					since = at
				}
			}
			for _, swapped := range has {
				if closed.Sub(since) < schedule.Patience && !w.excused(r, since) && !w.circular[r.name] {
					w.failf("the reload of %s sees write %d in %s and not in %s", s.name, write.n, swapped, dest)
				}
			}
		}
	}
}

// version returns the number of the write that dest shows. An absent one shows the last that deleted it.
func (w *world) version(dest string) int {
	n := w.disk[dest].value.n
	for _, write := range w.log {
		if value, ok := write.change[dest]; ok && !value.exists() && !w.disk[dest].exists() {
			n = write.n
		}
	}
	return n
}

// behindSince returns the time of the first write that a file of r lacks.
func (w *world) behindSince(r *resource) time.Time {
	for _, write := range w.log {
		for _, dest := range r.dests() {
			if _, ok := write.change[dest]; ok && write.n > w.version(dest) {
				return write.at
			}
		}
	}
	return w.now
}

// excused reports whether r, or something that it goes with, has failed, been rejected or been waited for in vain since then.
func (w *world) excused(r *resource, since time.Time) bool {
	for _, other := range w.resources {
		if other == r || r.bundle != "" && other.bundle == r.bundle {
			for dep := range other.after {
				if w.excused(dep, since) {
					return true
				}
			}
		}
	}
	return !w.troubledAt[r.name].Before(since) || w.failing(r)
}

func (w *world) failing(r *resource) bool {
	for _, res := range w.state.Report(w.now).Resources {
		if res.Name == r.name {
			return res.State != "ok"
		}
	}
	return true
}

// checkRest is what must hold some time after the faults have stopped.
func (w *world) checkRest() {
	for _, r := range w.resources {
		for _, dest := range r.dests() {
			want := file{value: w.store[dest], template: r.template}
			if !want.value.exists() {
				want = file{}
			}
			switch {
			case w.markers[dest] && (!r.absent || !w.crashed): // no later run looks beside a dest that it does not have
				w.failf("a reload is pending for %s", dest)
			case r.absent:
			case w.disk[dest] != want:
				w.failf("%s has %v, want %v", dest, w.disk[dest], want)
			case r.service.loaded[dest] != want && r.service.reloads:
				w.failf("the service has %v for %s, want %v", r.service.loaded[dest], dest, want)
			}
		}
	}
	if report := w.state.Report(w.now); !report.Healthy() {
		w.failf("the status is %+v", report)
	}
	if w.rollbacks != 0 {
		w.failf("%d rollbacks have no answer", w.rollbacks)
	}
	if w.now.Sub(w.lastCommand) < 5*time.Minute {
		w.failf("commands still run")
	}
}
