package resource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/stage"
	"github.com/confd/confd/resource/internal/input"
	"github.com/confd/confd/resource/internal/plan"
	"github.com/confd/confd/resource/internal/rollout"
	"github.com/confd/confd/resource/internal/spec"
	"github.com/confd/confd/resource/internal/state"
	"github.com/confd/confd/resource/status"
)

// staged is a rollout of a plan, with the filter for its resources' keys.
type staged struct {
	plan.Rollout
	*input.Stage
	resources []*spec.Resource
}

func newStaged(r plan.Rollout) staged {
	resources := r.Resources()
	return staged{r, input.NewStage(r.Rollout, resources), resources}
}

// hideRecords keeps the records of p's rollouts from all resources, even from one that asks for every key.
func hideRecords(feed *backends.Feed, p plan.Plan) {
	folders := []string{backends.RolloutPath}
	for _, r := range p.Rollouts() {
		folders = append(folders, r.Path)
	}
	feed.Hide(slices.Compact(slices.Sorted(slices.Values(folders)))...)
}

// open returns its store, which stays open until release is called.
func (st staged) open(ctx context.Context, feed *backends.Feed) (_ *rollout.Store, release func(), _ error) {
	backend, release, err := feed.Backend(ctx, st.Store)
	swapper, able := backend.(backends.Swapper)
	if err == nil && !able {
		err = fmt.Errorf("%w: its store does not support compare-and-swap", rollout.ErrBadRecord)
	}
	if err != nil {
		release()
		return nil, nil, err
	}
	return &rollout.Store{Swapper: swapper, Folder: path.Join(st.Path, st.Name), Covers: st.Covers, Read: func(ctx context.Context) (rollout.Version, error) {
		fresh := newStaged(st.Rollout)
		if err := fresh.read(backends.Fresh(ctx), feed, true); err != nil {
			return nil, err
		}
		present, _, _ := fresh.Present()
		return present, nil
	}}, release, nil
}

// read gives st the readings of its resources or, with only, of the source that it stages.
func (st staged) read(ctx context.Context, feed *backends.Feed, only bool) error {
	scopes := make([]backends.Scope, len(st.resources))
	for i, s := range st.resources {
		if scopes[i] = s.Scope; only && st.Store.ID != "" {
			scopes[i].Sources = []backends.Source{st.Store}
			scopes[i].Sources[0].Optional = false
		}
	}
	readings, err := feed.Read(ctx, scopes)
	byResource := map[*spec.Resource]backends.Reading{}
	for i, r := range readings {
		err, byResource[st.resources[i]] = cmp.Or(err, r.Err), r
	}
	st.Put(byResource)
	return err
}

// explain adds what to do to an error about the record.
func (st staged) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, rollout.ErrNewer):
		return fmt.Errorf("rollout %s: %w; this host keeps its current keys until you upgrade confd", st.Name, err)
	case errors.Is(err, rollout.ErrBadRecord):
		return fmt.Errorf("rollout %s: %w; this host keeps its current keys until you run confd rollout reset %[1]s, which releases the store's keys", st.Name, err)
	}
	return fmt.Errorf("rollout %s: %w", st.Name, err)
}

// memoryID names its record in the state folder.
func (st staged) memoryID() string {
	return stage.Sum(fmt.Appendf(nil, "%q %q %q %s", st.Store.Identity, st.Path, st.Name, st.Covers.Hash()))[:16]
}

// settle gives st the released keys, for a run that takes no part. With a host's id, it keeps a candidate which that host has passed.
func (st staged) settle(ctx context.Context, feed *backends.Feed, kept *state.Folder, hostID string) (note string) {
	present, known, _ := st.Present()
	if !known { // some resource is denied its keys, or the cache stands in
		st.Fail(st.explain(fmt.Errorf("%w: not all of its resources can read their keys", backends.ErrRefused)))
		return ""
	}
	store, release, err := st.open(ctx, feed)
	if err != nil {
		st.Fail(st.explain(err))
		return ""
	}
	defer release()
	footing, err := store.Find(ctx, present, rollout.Seen(kept.Rollout(st.memoryID())))
	keys := footing.Keys
	if err == nil && hostID != "" {
		keys, err = store.Kept(ctx, footing, hostID)
	}
	if st.Fail(st.explain(err)); err != nil {
		return ""
	}
	var held status.Cause
	held.Keys, held.MoreKeys = st.Covers.Changes(keys, present)
	if held.Kind = status.Keys; footing.Due && held.Keys == nil {
		keys = nil // without a record, what a command writes to the store counts at once
	}
	if st.Pin(keys); held.Keys == nil {
		return ""
	}
	note = fmt.Sprintf("The rollout %s holds back a change (%s)", st.Name, held.Text(3))
	if h := footing.Record.Halt; h != nil {
		note += ", and is halted: " + h.String()
	}
	return note
}

func (o Options) hostID() (string, error) {
	id := o.HostID
	if id == "" {
		id, _ = os.Hostname()
	}
	return id, CheckHostID(id)
}

// CheckHostID returns why id cannot be an [Options.HostID], or nil.
func CheckHostID(id string) error {
	if id == "" || id[0] == '.' || len(id) > 253 || !utf8.ValidString(id) || strings.ContainsFunc(id, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-@", r)
	}) {
		return fmt.Errorf("the host ID %q becomes part of a key, so it must be up to 253 letters, digits and ._-@, with no dot first; set another with -host-id", id)
	}
	return nil
}

// Rollout is an operator's handle of a fleet rollout. It needs no daemon.
type Rollout struct {
	staged  staged
	store   *rollout.Store
	release func()
	log     *slog.Logger
}

// OpenRollout returns the rollout of that name in opts.Confdir or, for "", its only one.
func OpenRollout(ctx context.Context, feed *backends.Feed, opts Options, name string) (*Rollout, error) {
	var p spec.Problems
	planned := plan.New(spec.Load(opts.spec(), nil, &p), plan.Pacing{}, &p)
	all := planned.Rollouts()
	var names []string
	for _, r := range all {
		names = append(names, r.Name)
	}
	i := slices.Index(names, name)
	switch {
	case len(p.Errors) > 0: // without some resource, it would be another record
		return nil, errors.New(p.Errors[0])
	case len(all) == 0:
		return nil, fmt.Errorf("no resource in %s has a [rollout] table", opts.Confdir)
	case name == "" && len(all) == 1:
		i = 0
	case i < 0:
		return nil, fmt.Errorf("name one of the rollouts: %s", strings.Join(names, ", "))
	}
	hideRecords(feed, planned)
	r := &Rollout{staged: newStaged(all[i]), log: opts.log()}
	var err error
	if r.store, r.release, err = r.staged.open(ctx, feed); err != nil {
		return nil, r.explain(err)
	}
	return r, nil
}

// Name returns that of the rollout.
func (r *Rollout) Name() string { return r.staged.Name }

// Close lets the feed close the store.
func (r *Rollout) Close() { r.release() }

// ErrNoRecord says that a rollout has no record: no daemon has made it yet, or it has been deleted.
var ErrNoRecord = rollout.ErrNoRecord

func (r *Rollout) explain(err error) error {
	if errors.Is(err, ErrNoRecord) {
		return fmt.Errorf("rollout %s: %w, or no daemon with these resources has created it yet; if it was lost, run confd rollout reset %[1]s, which creates a new one and releases the store's keys", r.Name(), err)
	}
	return r.staged.explain(err)
}

// Status returns how it stands.
func (r *Rollout) Status(ctx context.Context) (status.Fleet, error) {
	fleet, err := r.store.Describe(ctx)
	fleet.Name = r.Name()
	return fleet, r.explain(err)
}

// gatePoll is how often Await reads a record that has not changed, since the keys may have.
const gatePoll = 10 * time.Second

// Await is Status, once the store's keys are released or halted, or the wait is over. It waits through an outage
// and for a first record. Meanwhile it reads no report, and no keys while a change is rolling.
func (r *Rollout) Await(ctx context.Context, wait time.Duration) (status.Fleet, error) {
	if wait <= 0 {
		return r.Status(ctx)
	}
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	recordChanged, stopWatch := watchKey(waiting, r.store.Swapper.(backends.Backend), r.store.RecordKey())
	defer stopWatch()
	for warned := ""; ; {
		var fleet status.Fleet
		decided, err := r.store.Decided(waiting)
		if decided {
			fleet, err = r.Status(waiting)
		} else {
			err = r.explain(err)
		}
		pause := gatePoll
		switch {
		case waiting.Err() != nil:
			return r.Status(ctx)
		case err == nil && (fleet.Done() || fleet.Refused()),
			errors.Is(err, backends.ErrRefused), errors.Is(err, rollout.ErrBadRecord) && !errors.Is(err, ErrNoRecord):
			return fleet, err
		case err != nil:
			if pause = joinRetry; err.Error() != warned {
				warned = err.Error()
				r.log.Warn("Still waiting for the " + warned)
			}
		}
		select {
		case <-recordChanged:
		case <-time.After(pause):
		case <-waiting.Done():
			return r.Status(ctx)
		}
	}
}

// Abort halts it now. The hosts that have taken the change go back.
func (r *Rollout) Abort(ctx context.Context) error { return r.explain(r.store.Abort(ctx)) }

// Retry starts a halted change again from the canary.
func (r *Rollout) Retry(ctx context.Context) error { return r.explain(r.store.Retry(ctx, time.Now())) }

// Promote ends the bake of the present wave.
func (r *Rollout) Promote(ctx context.Context) error { return r.explain(r.store.Promote(ctx)) }

// Release gives the store's present keys to every host at once.
func (r *Rollout) Release(ctx context.Context) error { return r.explain(r.store.Release(ctx)) }

// Reset makes a new record, with the present keys as released.
func (r *Rollout) Reset(ctx context.Context) error { return r.explain(r.store.Reset(ctx)) }
