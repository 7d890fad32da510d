package rollout

import (
	"container/heap"
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/memkv"
)

var (
	errDown   = errors.New("the store does not answer")
	errKilled = errors.New("killed")
	covers    = Covers{Views: []View{{Prefix: "/", Keys: []string{"/v"}}}}
)

func versionOf(value string) Version {
	return Version{covers.Views[0].ID(): memkv.New([]memkv.Pair{{Key: "/v", Value: value}})}
}

func valueOf(v Version) string {
	value, _ := v[covers.Views[0].ID()].Get("/v")
	return value
}

type timer struct {
	at time.Duration
	n  int
	do func()
}

type timers []timer

func (t timers) Len() int { return len(t) }
func (t timers) Less(i, j int) bool {
	return t[i].at < t[j].at || t[i].at == t[j].at && t[i].n < t[j].n
}
func (t timers) Swap(i, j int) { t[i], t[j] = t[j], t[i] }
func (t *timers) Push(x any)   { *t = append(*t, x.(timer)) }
func (t *timers) Pop() any {
	last := (*t)[len(*t)-1]
	*t = (*t)[:len(*t)-1]
	return last
}

// world is a store and its hosts on simulated time.
type world struct {
	rng    *rand.Rand
	now    time.Duration
	timers timers
	count  int
	fault  string
	trace  *[]string

	config   Config
	machines []*machine
	value    string
	items    map[string]backends.Item
	names    []string // of the items, sorted
	revision int
	down     bool
	calls    int
	ledger
}

func (w *world) logf(format string, args ...any) {
	if w.trace != nil && w.fault == "" {
		*w.trace = append(*w.trace, fmt.Sprintf("%9.3f ", w.now.Seconds())+fmt.Sprintf(format, args...))
	}
}

func (w *world) failf(format string, args ...any) {
	if w.fault == "" {
		w.fault = fmt.Sprintf(format, args...)
	}
}

func (w *world) after(d time.Duration, do func()) {
	w.count++
	heap.Push(&w.timers, timer{w.now + d, w.count, do})
}

func (w *world) pass(d time.Duration) {
	end := w.now + d
	for len(w.timers) > 0 && w.timers[0].at <= end && w.fault == "" {
		next := heap.Pop(&w.timers).(timer)
		w.now = next.at
		next.do()
	}
	w.now = end
}

func pick[T any](w *world, from ...T) T { return from[w.rng.IntN(len(from))] }

func (w *world) latency() time.Duration { return time.Duration(1+w.rng.IntN(10)) * time.Millisecond }

func (w *world) swap(key, version string, value []byte) (string, error) {
	if w.items[key].Version != version {
		return "", backends.ErrConflict
	}
	w.revision++
	i, known := slices.BinarySearch(w.names, key)
	if w.items[key] = (backends.Item{Key: key, Value: value, Version: strconv.Itoa(w.revision)}); value == nil {
		if delete(w.items, key); known {
			w.names = slices.Delete(w.names, i, i+1)
		}
	} else if !known {
		w.names = slices.Insert(w.names, i, key)
	}
	w.checkSwap(key, value)
	return w.items[key].Version, nil
}

// client is one process's connection. Its calls run in a coroutine, so that anything can happen between two of them.
type client struct {
	w *world
	// cut says that it cannot reach the store, and thawAt is until when the process is frozen.
	cut    *bool
	thawAt *time.Duration
	yield  func(struct{}) bool
	resume func() (struct{}, bool)
	stop   func()
}

func (c *client) run(do func()) {
	c.resume, c.stop = iter.Pull(func(yield func(struct{}) bool) {
		defer func() {
			if cause := recover(); cause != nil && cause != any(errKilled) {
				panic(cause)
			}
		}()
		c.yield = yield
		do()
	})
	c.resume()
}

func (c *client) sleep(d time.Duration) {
	for ; d > 0; d = *c.thawAt - c.w.now {
		resume := c.resume
		if c.w.after(d, func() { resume() }); !c.yield(struct{}{}) {
			panic(errKilled)
		}
	}
}

// call has the store do a request. One that times out may have been done, or be done much later.
func (c *client) call(do func()) error {
	w := c.w
	if w.calls++; *c.cut || w.down {
		if late := pick(w, 0, 0, 0, time.Millisecond, 20*time.Second); late > 0 {
			w.after(late, do)
		}
		c.sleep(pick(w, time.Millisecond, 4*time.Second, 10*time.Second))
		return errDown
	}
	d := w.latency()
	w.after(d, do)
	c.sleep(d + w.latency())
	return nil
}

func (c *client) Get(_ context.Context, key string) (backends.Item, error) {
	var item backends.Item
	if err := c.call(func() { item = c.w.items[key] }); err != nil {
		return backends.Item{}, err
	}
	return item, nil
}

func (c *client) List(_ context.Context, folder string, _ bool) ([]backends.Item, error) {
	var items []backends.Item
	if err := c.call(func() {
		first, _ := slices.BinarySearch(c.w.names, folder+"/")
		for _, name := range c.w.names[first:] {
			if !strings.HasPrefix(name, folder+"/") {
				break
			}
			items = append(items, c.w.items[name])
		}
	}); err != nil {
		return nil, err
	}
	return items, nil
}

func (c *client) Swap(_ context.Context, key, version string, value []byte) (string, error) {
	var next string
	var refusal error
	if err := c.call(func() { next, refusal = c.w.swap(key, version, value) }); err != nil {
		return "", err
	}
	return next, refusal
}

func (c *client) store() *Store {
	return &Store{Swapper: c, Folder: "/rollouts/edge", Covers: covers, Read: func(context.Context) (Version, error) {
		var value string
		err := c.call(func() { value = c.w.value })
		return versionOf(value), err
	}}
}

// machine is a host, with its daemon if that runs.
type machine struct {
	w  *world
	id string
	// Its clock is off by skew, and runs at rate.
	skew   time.Duration
	rate   float64
	cut    bool
	thawAt time.Duration
	// indifferent says that no value changes its files, and sick that its service is unhealthy whatever they are.
	indifferent, sick, paused bool
	seen                      Seen
	*daemon
}

type daemon struct {
	*client
	store    *Store
	member   *Member
	versions map[string]Version
	// runs is the version that it has last been given, which has had its verdict from settledAt on.
	runs            string
	settledAt, wake time.Duration
	wasSick         bool
}

func (m *machine) clock() time.Time {
	return time.Unix(1e9, 0).Add(m.skew + time.Duration(float64(m.w.now)*m.rate))
}

func (m *machine) start() {
	if m.daemon != nil {
		return
	}
	w := m.w
	d := &daemon{client: &client{w: w, cut: &m.cut, thawAt: &m.thawAt}, versions: map[string]Version{}}
	m.daemon, d.store = d, d.client.store()
	d.run(func() {
		for ; ; d.sleep(time.Second) {
			present, err := d.store.Read(context.Background())
			var f Footing
			if err == nil {
				f, err = d.store.Find(context.Background(), present, m.seen)
			}
			if err == nil && !f.Due {
				break
			} else if err == nil {
				_ = d.store.Found(context.Background(), f) // the next Find tells
			}
		}
		config := w.config
		w.count++
		config.ID, config.Instance, config.Random = m.id, strconv.Itoa(w.count), w.rng.Float64
		d.member = NewMember(config, m.seen)
		w.after(0, m.notify)
	})
}

func (m *machine) kill() {
	if m.daemon != nil {
		m.stop()
		m.daemon = nil
	}
}

func (m *machine) leave() {
	if d := m.daemon; d != nil && d.member != nil {
		d.member.Leave()
		m.step()
		m.w.after(2*time.Second, func() {
			if m.daemon == d {
				m.kill()
			}
		})
	}
}

// notify is its watch.
func (m *machine) notify() {
	if m.daemon != nil && m.member != nil && !m.cut && !m.w.down {
		m.member.Keys(m.clock(), versionOf(m.w.value).ID())
		m.member.Stale()
		m.step()
	}
}

func (m *machine) local() Local {
	value := valueOf(m.versions[m.runs])
	l := Local{Runs: m.runs, Settled: m.w.now >= m.settledAt && !m.paused, Paused: m.paused, Changed: !m.indifferent, HealthyAt: m.clock()}
	switch age := m.w.now - m.settledAt; {
	case m.indifferent || age < 0:
	case m.sick, strings.Contains(value, "slow") && age > 2*time.Second, strings.Contains(value, "bad") && m.wasSick:
		l.Unhealthy, l.HealthyAt = errors.New("unhealthy"), time.Time{}
	case strings.Contains(value, "bad"):
		l.Err = errors.New("rejected")
	}
	return l
}

func (m *machine) step() {
	d, w := m.daemon, m.w
	if d == nil || d.member == nil {
		return
	}
	if m.thawAt > w.now {
		m.wakeIn(m.thawAt - w.now)
		return
	}
	op, wake := d.member.Next(m.clock(), m.local())
	if m.seen = d.member.Seen; d.member.Want() != d.runs {
		d.runs, d.wasSick, d.settledAt = d.member.Want(), m.sick, w.now+pick(w, 0, 100*time.Millisecond, 4*time.Second)
		w.checkRun(m)
		m.wakeIn(d.settledAt - w.now)
	}
	if d.member.OnTurn() || d.settledAt > w.now {
		m.wakeIn(500 * time.Millisecond)
	}
	if !wake.IsZero() {
		m.wakeIn(time.Duration(float64(wake.Sub(m.clock()))/m.rate) + time.Microsecond)
	}
	if op.Kind == 0 {
		return
	}
	d.run(func() {
		result := Result{Same: m.indifferent}
		if op.Kind == Compare {
			d.sleep(time.Millisecond)
		} else {
			result = d.store.Do(context.Background(), op, d.versions[op.Record.Released.ID], m.clock())
		}
		if op.Kind == Fetch && result.Err == nil {
			d.versions[result.ID] = result.Keys
		}
		d.member.Done(m.clock(), result)
		w.after(0, m.step)
	})
}

func (m *machine) wakeIn(wait time.Duration) {
	d, at := m.daemon, m.w.now+wait
	if d.wake > m.w.now && d.wake <= at {
		return
	}
	d.wake = at
	m.w.after(wait, func() {
		if m.daemon == d && d.wake == at {
			m.step()
		}
	})
}
