package resource

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	random "math/rand/v2"
	"sync"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/resource/internal/render"
	"github.com/confd/confd/resource/internal/rollout"
	"github.com/confd/confd/resource/internal/schedule"
	"github.com/confd/confd/resource/internal/state"
	"github.com/confd/confd/resource/status"
)

const (
	// The scheduler is asked every busyPoll while a verdict is awaited, and every idlePoll while a change is not released.
	busyPoll, idlePoll = 20 * time.Millisecond, time.Second
	// leaveLimit is how long a daemon that stops tries to say so.
	leaveLimit = 2 * time.Second
	joinRetry  = 2 * time.Second
)

// agent is a daemon's goroutine for one rollout: it carries out what the member asks for.
type agent struct {
	staged
	engine *engine
	config rollout.Config
	log    *slog.Logger
	// keysChanged wakes it, and repin the daemon.
	keysChanged, repin chan struct{}
	stop               context.CancelFunc
	done               chan struct{}

	mu sync.Mutex
	// offer, unless nil, is a version that the daemon has yet to give the resources.
	offer  *offer
	report status.Rollout
}

type offer struct {
	id   string
	keys rollout.Version
}

func (a *agent) give(id string, keys rollout.Version) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.offer = &offer{id, keys}
	signal(a.repin)
}

// run takes part until ctx ends. It begins once the agent that it replaces has signed off.
func (a *agent) run(ctx context.Context, after <-chan struct{}) {
	defer close(a.done)
	if after != nil {
		<-after
	}
	store := a.connect(ctx)
	if store == nil {
		return
	}
	defer store.release()
	recordChanged, stopWatch := watchKey(ctx, store.Swapper.(backends.Backend), store.RecordKey())
	defer stopWatch()
	if footing, ok := a.join(ctx, store.Store, recordChanged); ok {
		a.follow(ctx, store.Store, footing, recordChanged)
	}
}

type openStore struct {
	*rollout.Store
	release func()
}

func (a *agent) connect(ctx context.Context) *openStore {
	for {
		id, err := a.engine.config.Load().hostID()
		if a.config.ID = id; err != nil {
			a.fail(fmt.Errorf("%w: %w", backends.ErrRefused, err))
			return nil
		}
		store, release, err := a.open(ctx, a.engine.feed)
		if err == nil {
			return &openStore{store, release}
		}
		a.fail(err)
		select {
		case <-time.After(joinRetry):
		case <-ctx.Done():
			return nil
		}
	}
}

// watchKey watches one key apart from the resources' keys, and even if those are polled.
func watchKey(ctx context.Context, b backends.Backend, key string) (changed <-chan struct{}, stop func()) {
	feed := backends.NewFeed(b, slog.New(slog.DiscardHandler))
	feed.Hide()
	subscription, signals := feed.Subscribe([]backends.Scope{{Keys: []string{key}}}), make(chan struct{}, 1)
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { feed.Run(ctx, true, 0) })
	running.Go(func() {
		for ctx.Err() == nil {
			select {
			case <-subscription.Changed():
				subscription.Take()
				signal(signals)
			case <-ctx.Done():
			}
		}
	})
	return signals, func() {
		cancel()
		running.Wait()
	}
}

// join returns once there is a record. It makes the first when there are keys to release.
func (a *agent) join(ctx context.Context, store *rollout.Store, recordChanged <-chan struct{}) (rollout.Footing, bool) {
	for offered := ""; ctx.Err() == nil; {
		var retry <-chan time.Time
		if present, known, _ := a.Present(); known {
			footing, err := store.Find(ctx, present, rollout.Seen(a.engine.kept.folder.Rollout(a.memoryID())))
			switch retry = time.After(joinRetry + random.N(joinRetry)); {
			case err != nil:
			case !footing.Due:
				return footing, true
			case a.config.ReadOnly || footing.Keys.Empty() && footing.Record.Counter == 0:
				if id := footing.Keys.ID(); id != offered {
					offered = id
					a.give(id, footing.Keys)
				}
			default:
				if err = store.Found(ctx, footing); err == nil || errors.Is(err, backends.ErrConflict) {
					continue
				}
			}
			if ctx.Err() == nil {
				a.fail(err)
			}
		}
		select {
		case <-a.keysChanged:
			if offered != "" {
				a.awaitQuiet(ctx)
			}
		case <-recordChanged:
		case <-retry:
		case <-ctx.Done():
		}
	}
	return rollout.Footing{}, false
}

// awaitQuiet lets a script finish that is writing the first keys.
func (a *agent) awaitQuiet(ctx context.Context) {
	for limit := time.After(rollout.LongestQuiet); ; {
		select {
		case <-a.keysChanged:
			continue
		case <-time.After(rollout.Quiet):
		case <-limit:
		case <-ctx.Done():
		}
		return
	}
}

// session is the state of follow.
type session struct {
	*agent
	store    *rollout.Store
	member   *rollout.Member
	versions map[string]rollout.Version
	present  offer
	offered  string
	baking   bool
	results  chan rollout.Result
	busy     bool
}

func (a *agent) follow(ctx context.Context, store *rollout.Store, footing rollout.Footing, recordChanged <-chan struct{}) {
	a.config.Instance, a.config.Random = rand.Text(), random.Float64
	s := &session{agent: a, store: store, versions: map[string]rollout.Version{footing.Record.Released.ID: footing.Keys}, results: make(chan rollout.Result, 1)}
	s.member = rollout.NewMember(a.config, rollout.Seen{Origin: footing.Record.Origin, Counter: footing.Record.Counter})
	opCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	s.seeKeys()
	for stopping := ctx.Done(); ; {
		wake := s.step(opCtx)
		if stopping == nil && !s.busy {
			return
		}
		select {
		case result := <-s.results:
			if s.finish(result); opCtx.Err() != nil {
				return
			}
		case <-recordChanged:
			s.member.Stale()
		case <-a.keysChanged:
			s.seeKeys()
		case <-wake:
		case <-stopping:
			stopping = nil
			s.member.Leave()
			defer time.AfterFunc(leaveLimit, cancel).Stop()
		}
	}
}

func (s *session) seeKeys() {
	keys, _, lost := s.Present()
	if s.present = (offer{keys.ID(), keys}); lost {
		s.present = offer{}
	}
	s.member.Keys(time.Now(), s.present.id)
}

// step lets the member decide, and returns when it is to be asked again.
func (s *session) step(ctx context.Context) <-chan time.Time {
	e, now := s.engine, time.Now()
	e.stateMu.Lock()
	o := e.state.Observation(s.Name, now)
	e.stateMu.Unlock()
	op, wake := s.member.Next(now, rollout.Local{
		Runs: o.Tag, Settled: o.Settled, Paused: o.Paused, Changed: o.Changed, Err: o.Err, Ailing: o.Ailing, Unhealthy: o.Unhealthy, HealthyAt: o.HealthyAt,
	})
	if op.Kind != 0 {
		s.begin(ctx, op)
	}
	if want := s.member.Want(); want != s.offered {
		s.offered = want
		s.give(want, s.versions[want])
	}
	if baking := s.member.OnTurn() && o.Tag == s.offered; baking != s.baking {
		s.baking = baking
		e.dispatch(schedule.Bake{Name: s.Name, On: baking})
	}
	e.kept.folder.SetRollout(s.memoryID(), state.Record(s.member.Seen))
	report, err := s.member.Status()
	s.tell(report, s.member.Cause(), err)
	wait := time.Duration(0)
	switch {
	case s.member.OnTurn() || report.Phase == status.Rolling && !o.Paused && (o.Tag != s.offered || !o.Settled):
		wait = busyPoll
	case report.Phase != status.Released:
		wait = idlePoll
	}
	if until := max(time.Until(wake), time.Microsecond); !wake.IsZero() {
		wait = min(cmp.Or(wait, until), until)
	}
	if wait == 0 {
		return nil
	}
	return time.After(wait)
}

func (s *session) begin(ctx context.Context, op rollout.Op) {
	s.busy = true
	if op.Kind == rollout.Fetch && op.Copy.ID == s.present.id {
		s.versions[op.Copy.ID] = s.present.keys
	}
	released, candidate, held := s.versions[op.Record.Released.ID], s.versions[op.Record.Candidate.ID], s.versions[op.Copy.ID]
	go func() {
		var result rollout.Result
		switch {
		case op.Kind == rollout.Compare:
			result.Same = s.same(ctx, released, candidate)
		case op.Kind == rollout.Fetch && held != nil:
			result.ID, result.Keys = op.Copy.ID, held
		default:
			result = s.store.Do(ctx, op, released, time.Now())
		}
		s.results <- result
	}()
}

func (s *session) finish(result rollout.Result) {
	s.busy = false
	s.member.Done(time.Now(), result)
	maps.DeleteFunc(s.versions, func(id string, _ rollout.Version) bool { return !s.member.Needs(id) && s.offered != "" })
	if result.Keys != nil {
		s.versions[result.ID] = result.Keys
	}
}

// same reports whether both versions give this host the same files. That spares a change which alters none a wave for each host.
func (a *agent) same(ctx context.Context, released, candidate rollout.Version) bool {
	for _, s := range a.resources {
		var setup render.Setup
		a.engine.mu.Lock()
		w := a.engine.byName[s.Name]
		if w != nil {
			setup = w.setup
		}
		a.engine.mu.Unlock()
		old, next := a.With(s, released), a.With(s, candidate)
		if w == nil || !old.Loaded || !w.Same(ctx, setup, s, old.Keys, next.Keys) {
			return false
		}
	}
	return true
}
