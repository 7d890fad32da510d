package schedule_test

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/confd/confd/resource/internal/plan"
	"github.com/confd/confd/resource/internal/schedule"
	"github.com/confd/confd/resource/internal/spec"
)

// flaw is the step that refuses a value or a template.
type flaw int

const (
	sound flaw = iota
	failsRender
	failsCheck
	failsVerify
	failsReload
	failsHealth
)

// content is a value or a template, known by its number. The two values of a pair pass only with the same token.
type content struct {
	n     int
	flaw  flaw
	token int
}

func (c content) exists() bool { return c.n > 0 }

type file struct {
	value, template content
	drifted         bool
}

func (f file) exists() bool       { return f != file{} }
func (f file) has(flaw flaw) bool { return f.value.flaw == flaw || f.template.flaw == flaw }

// service is what a group reloads.
type service struct {
	name, verify              string
	reloads, rollback, health bool
	pacing                    plan.Pacing
	// command changes with an edit of its reload_cmd.
	command int
	down    bool
	// open counts its transactions, and reloading its reloads.
	open, reloading int
	loaded          map[string]file
}

type resource struct {
	name, bundle           string
	service                *service
	after                  map[*resource]bool
	pair                   *resource
	forEach, check, needed bool
	slow                   time.Duration
	template               content
	absent                 bool
}

func (r *resource) dests() []string {
	if r.forEach {
		return []string{r.name + "/1", r.name + "/2", r.name + "/3"}
	}
	return []string{r.name}
}

type write struct {
	n      int
	at     time.Time
	change map[string]content
}

type timer struct {
	at time.Time
	do func()
}

type world struct {
	rng    *rand.Rand
	now    time.Time
	fault  string
	traced bool
	trace  []string

	mode      schedule.Mode
	resources []*resource
	store     map[string]content
	writes    int
	log       []write
	// hangs names the kind of work of which the next will hang.
	hangs              string
	misjudged, crashed bool

	// These outlast a crash.
	disk        map[string]file
	markers     map[string]bool
	troubledAt  map[string]time.Time
	lastCommand time.Time
	pauses      schedule.Pauses
	rejections  map[string][]schedule.Rejection

	state             *schedule.State
	timers            []timer
	rollbacks         int // that have yet to be answered
	renderers         map[string]*renderer
	transactions      map[string]*transaction
	services          map[string]*service // by group
	circular, planned map[string]bool
}

func newWorld(rng *rand.Rand, traced bool) *world {
	w := &world{
		rng: rng, traced: traced, now: time.Unix(1e9, 0), writes: 1, store: map[string]content{}, disk: map[string]file{}, markers: map[string]bool{},
		troubledAt: map[string]time.Time{}, pauses: schedule.Pauses{}, rejections: map[string][]schedule.Rejection{},
	}
	w.mode = pick(w, schedule.Watch, schedule.Watch, schedule.Watch, schedule.Poll)
	var services []*service
	for i := range 1 + rng.IntN(3) {
		s := &service{name: fmt.Sprint("service", i), verify: pick(w, "", "shared", fmt.Sprint("own", i)), loaded: map[string]file{}}
		s.reloads = !w.oneIn(8)
		s.rollback, s.health = s.reloads && w.oneIn(2), s.reloads && w.oneIn(3)
		s.pacing = plan.Pacing{Debounce: pick(w, 0, 0, 0, time.Second), MinReloadInterval: pick(w, 0, 0, 0, 2*time.Second)}
		services = append(services, s)
		w.logf("%s: verify %q, reloads %t, rollback %t, health %t, %v", s.name, s.verify, s.reloads, s.rollback, s.health, s.pacing)
	}
	for i := range 1 + rng.IntN(6) {
		r := &resource{name: string(rune('a' + i)), service: pick(w, services...), after: map[*resource]bool{}, template: content{n: 1}}
		r.check, r.slow = w.oneIn(2), pick(w, 0, 0, 0, time.Second, 4*time.Second)
		if i > 0 {
			w.tie(r, pick(w, w.resources...))
		}
		r.forEach = r.bundle == "" && r.pair == nil && w.oneIn(4)
		for _, dest := range r.dests() {
			w.store[dest] = content{n: 1}
		}
		w.resources = append(w.resources, r)
		w.logf("%s is of %s, with check %t of %s", r.name, r.service.name, r.check, r.slow)
	}
	return w
}

// tie may put r in a bundle with an earlier resource, or have it depend on that.
func (w *world) tie(r, other *resource) {
	single := !other.forEach && other.bundle == "" && other.pair == nil
	switch kind := w.rng.IntN(6); {
	case kind == 0 && single:
		r.service, r.bundle, other.bundle = other.service, other.name, other.name
		w.logf("%s is in a bundle with %s", r.name, other.name)
	case kind == 1 && single && (other.service.verify != "" || other.service.rollback):
		r.service, r.pair, other.pair, r.after[other] = other.service, other, r, true
		w.logf("%s depends on %s, and they pass only together", r.name, other.name)
	case kind < 4:
		r.after[other], other.needed = true, true
		w.logf("%s depends on %s", r.name, other.name)
	}
}

func (w *world) logf(format string, args ...any) {
	if w.traced && w.fault == "" {
		w.trace = append(w.trace, fmt.Sprintf("%8.2f ", w.now.Sub(time.Unix(1e9, 0)).Seconds())+fmt.Sprintf(format, args...))
	}
}

func (w *world) failf(format string, args ...any) {
	if w.fault == "" {
		w.fault = fmt.Sprintf(format, args...)
	}
}

func (w *world) owner(dest string) *resource { return w.resources[dest[0]-'a'] }

// passes reports whether the files of some services have neither the flaw nor a pair that disagrees.
func (w *world) passes(of func(*service) bool, flaw flaw) bool {
	for dest, f := range w.disk {
		r := w.owner(dest)
		if !of(r.service) {
			continue
		}
		judgesPairs := flaw == failsVerify || r.service.verify == ""
		if f.has(flaw) || judgesPairs && r.pair != nil && f.value.token != w.disk[r.pair.name].value.token {
			return false
		}
	}
	return true
}

func (w *world) after(d time.Duration, do func()) {
	at := w.now.Add(d)
	i := slices.IndexFunc(w.timers, func(t timer) bool { return t.at.After(at) })
	if i < 0 {
		i = len(w.timers)
	}
	w.timers = slices.Insert(w.timers, i, timer{at, do})
}

// pass lets time go by.
func (w *world) pass(d time.Duration) {
	end := w.now.Add(d)
	for steps := 0; w.fault == ""; steps++ {
		wake := w.state.Wake()
		switch {
		case steps > 100_000:
			w.failf("it is in a tight loop")
		case len(w.timers) > 0 && !w.timers[0].at.After(end) && (wake.IsZero() || w.timers[0].at.Before(wake)):
			next := w.timers[0]
			w.now, w.timers = next.at, w.timers[1:]
			next.do()
		case !wake.IsZero() && !wake.After(end):
			w.now = wake
			w.dispatch(schedule.Timer{})
		default:
			w.now = end
			return
		}
	}
}

func (w *world) boot() {
	w.state, w.renderers, w.transactions = &schedule.State{}, map[string]*renderer{}, map[string]*transaction{}
	w.services, w.circular = map[string]*service{}, map[string]bool{}
	w.dispatch(schedule.Start{Mode: w.mode})
	w.replan(nil)
	w.tick()
}

func (w *world) tick() {
	w.after(3*time.Minute, func() {
		w.dispatch(schedule.Tick{Force: w.mode == schedule.Poll})
		w.tick()
	})
}

func (w *world) crash() {
	for _, key := range slices.Sorted(maps.Keys(w.transactions)) {
		w.transactions[key].kill()
	}
	w.timers, w.rollbacks = nil, 0
}

func (w *world) sighup() {
	w.logf("SIGHUP")
	w.dispatch(schedule.Retry{})
}

func (w *world) write(change map[string]content) {
	if len(change) == 0 {
		return
	}
	w.logf("write %v", change)
	w.store = maps.Clone(w.store)
	maps.Copy(w.store, change)
	w.log = append(w.log, write{w.writes, w.now, change})
	var events []schedule.Event
	for _, key := range slices.Sorted(maps.Keys(w.renderers)) {
		if r := w.renderers[key]; slices.ContainsFunc(r.resources, func(r *resource) bool {
			return slices.ContainsFunc(r.dests(), func(dest string) bool { _, changed := change[dest]; return changed })
		}) {
			r.wokenAt = cmp.Or(r.wokenAt, w.now)
			events = append(events, schedule.Keys{Renderer: r, Input: r.input(), Changed: true, Since: w.now})
		}
	}
	if len(events) > 0 {
		w.dispatch(events...)
	}
}

// replan loads the confdir, in which edited has a new template.
func (w *world) replan(edited *resource) {
	var specs []*spec.Resource
	for _, r := range w.resources {
		if r.absent {
			continue
		}
		s := &spec.Resource{File: r.name, Name: r.name, Dest: r.name, Path: r.name, BundleLabel: r.bundle, ReloadGroup: r.service.name, Shared: map[string]any{
			"verify_cmd": r.service.verify, "debounce": r.service.pacing.Debounce, "min_reload_interval": r.service.pacing.MinReloadInterval,
		}}
		if r.service.reloads {
			s.ReloadGroup, s.Shared["reload_cmd"] = "", fmt.Sprint(r.service.name, " ", r.service.command)
		}
		if r.service.health {
			s.Shared["health_cmd"] = r.service.name
		}
		if r.service.rollback {
			s.Shared["on_reload_failure"] = "rollback"
		}
		for dep := range r.after {
			s.DependsOn = append(s.DependsOn, dep.name)
		}
		specs = append(specs, s)
	}
	var problems spec.Problems
	planned := schedule.Planned{Plan: plan.New(specs, plan.Pacing{}, &problems), Mode: w.mode, Policy: func(p plan.Policy) plan.Policy { return p }}
	planned.Rejections = func(st *plan.Step) []schedule.Rejection { return w.rejections[st.Files()+st.Group.Key] }
	if len(problems.Errors) > 0 {
		w.failf("the confdir has an error: %v", problems.Errors)
	}
	known := w.renderers
	w.renderers, w.planned = map[string]*renderer{}, map[string]bool{}
	var keys []schedule.Event
	for _, st := range planned.Plan.Steps {
		r := known[st.Files()]
		if r == nil {
			r = newRenderer(w, st)
		}
		for _, member := range r.resources {
			w.circular[member.name], w.services[st.Group.Key] = w.circular[member.name] || st.Group.Circular, member.service
		}
		w.renderers[st.Files()], w.planned[st.Group.Key] = r, true
		planned.Renderers, planned.Edited = append(planned.Renderers, r), append(planned.Edited, slices.Contains(r.resources, edited))
		keys = append(keys, schedule.Keys{Renderer: r, Input: r.input()})
	}
	w.dispatch(slices.Concat([]schedule.Event{planned, maps.Clone(w.pauses)}, keys, []schedule.Event{schedule.Tick{}})...)
}

func (w *world) dispatch(events ...schedule.Event) {
	switch events[len(events)-1].(type) {
	case schedule.Tick, schedule.Retry:
		for _, r := range w.renderers {
			r.wokenAt = cmp.Or(r.wokenAt, w.now)
		}
	}
	for _, action := range w.state.Step(w.now, events...) {
		switch a := action.(type) {
		case schedule.List:
			a.Renderer.(*renderer).list(a)
		case schedule.Render:
			for _, request := range a.Requests {
				a.Renderer.(*renderer).render(request)
			}
		case schedule.Settle:
			a.Renderer.(*renderer).settle(a.Change.(*change), a.Outcome)
		case schedule.Interrupt:
			if a.Renderer != nil {
				a.Renderer.(*renderer).interrupt()
			} else {
				w.transactions[a.Group].interrupt()
			}
		case schedule.Order:
			w.order(a)
		case schedule.Ended:
			delete(w.transactions, a.Group)
		case schedule.Restored:
			if a.Files != nil {
				w.rollbacks--
			}
		case schedule.Remember:
			maps.DeleteFunc(w.rejections, func(key string, _ []schedule.Rejection) bool { return strings.HasPrefix(key, a.Step.Files()) })
			w.rejections[a.Step.Files()+a.Step.Group.Key] = a.Rejections
			// The rest of a batch that health_cmd keeps refusing waits for SIGHUP.
			w.misjudged = w.misjudged || slices.ContainsFunc(a.Rejections, func(r schedule.Rejection) bool { return r.Retries >= 2 })
		case schedule.Note:
			if !strings.HasPrefix(a.Text, "Target") {
				w.logf("log: %s", a.Text)
			}
			if a.Level >= slog.LevelWarn && a.Resource != "" {
				for _, r := range w.resources {
					if first := w.owner(a.Resource); r == first || r.bundle != "" && r.bundle == first.bundle {
						w.trouble(r, w.now)
					}
				}
			}
		}
	}
}

func (w *world) trouble(r *resource, until time.Time) {
	if until.After(w.troubledAt[r.name]) {
		w.troubledAt[r.name] = until
	}
}

// job is a render or a command that takes time, and may be ended early.
type job struct {
	w     *world
	began time.Time
	done  func(error)
}

// start has done called after d, or with a timeout if this is the work that is to hang.
func (w *world) start(kind string, d, limit time.Duration, timeout error, done func(error)) *job {
	j := &job{w, w.now, done}
	if w.hangs == kind {
		w.hangs = ""
		j.end(limit, timeout)
	} else {
		j.end(d, nil)
	}
	return j
}

func (j *job) end(after time.Duration, err error) {
	j.w.after(max(after, 0), func() {
		if done := j.done; done != nil {
			j.done = nil
			done(err)
		}
	})
}

func (j *job) endWhenStuck(err error) { j.end(j.began.Add(schedule.Stuck).Sub(j.w.now), err) }

func (c content) String() string {
	return fmt.Sprint(c.n, [...]string{"", "!render", "!check", "!verify", "!reload", "!health"}[c.flaw], strings.Repeat("'", c.token))
}

func (f file) String() string {
	if f.drifted {
		return "drifted"
	}
	return f.value.String() + "@" + f.template.String()
}
