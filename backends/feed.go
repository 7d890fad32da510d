package backends

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// straggler is how long Synced waits for the other stores after the first has answered.
const straggler = time.Second

// Feed keeps the keys of one or more stores in memory for any number of subscribers.
type Feed struct {
	log    *slog.Logger
	own    Source
	synced chan struct{}
	hidden atomic.Pointer[[]string]

	mu      sync.Mutex
	stores  []*store // in the order of their first use
	entries map[string]*entry
	version uint64
	// answered has the names of the sources that have ever done so.
	answered map[string]bool
	// launch starts the loop of a store. It is nil outside Run.
	launch func(*store)
	// unsignalled says that a store has been read whole since Synced last received.
	unsignalled bool
}

// NewFeed returns a feed. Scopes that name no sources read b, which stays the caller's
// to close, and may be nil if there will be no such scopes.
func NewFeed(b Backend, log *slog.Logger) *Feed {
	f := &Feed{
		log: log, synced: make(chan struct{}, 1),
		entries: map[string]*entry{}, answered: map[string]bool{},
	}
	f.own = Source{ID: "\x00own", CacheID: "own", Open: func(context.Context) (Backend, error) {
		if b == nil {
			return nil, errors.New("no store is set")
		}
		return b, nil
	}}
	f.Hide(RolloutPath)
	return f
}

// Hide sets the folders of a store that no later subscription or read shows. At first, that is [RolloutPath].
// An [Omitter] is told to leave them out, so it is read anew if they have changed.
func (f *Feed) Hide(folders ...string) {
	if old := f.hidden.Swap(&folders); old == nil || slices.Equal(*old, folders) {
		return
	}
	f.mu.Lock()
	stores := slices.Clone(f.stores)
	f.mu.Unlock()
	stores = slices.DeleteFunc(stores, func(st *store) bool {
		_, omits := st.opened().(Omitter)
		return !omits
	})
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, st := range stores {
		st.read()
	}
}

// Backend returns that of src or, if src is zero, the feed's own. It stays open until release is called.
func (f *Feed) Backend(ctx context.Context, src Source) (_ Backend, release func(), _ error) {
	if src.ID == "" {
		src = f.own
	}
	st, release := f.borrow(src)
	b, err := st.open(ctx)
	return b, release, err
}

func (f *Feed) storeOf(src Source) *store {
	if i := slices.IndexFunc(f.stores, func(st *store) bool { return st.source.ID == src.ID }); i >= 0 {
		return f.stores[i]
	}
	st := &store{source: src, name: src.Name, resync: make(chan struct{}, 1), views: map[string]*view{}, outage: outage{log: f.log, name: src.Name}}
	f.stores = append(f.stores, st)
	return st
}

// Open makes the backend of src now, so that bad settings show at once.
func (f *Feed) Open(ctx context.Context, src Source) error {
	st, release := f.borrow(src.usable())
	defer release()
	_, err := st.open(ctx)
	return err
}

// borrow keeps the store of src from being closed until release is called.
func (f *Feed) borrow(src Source) (st *store, release func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	st = f.storeOf(src)
	st.reads++
	return st, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		st.reads--
	}
}

// Prune closes the backends that nobody is reading or following.
func (f *Feed) Prune() { f.prune(func(*store) bool { return true }) }

// Close closes every backend that the feed has opened. Call it once Run has returned.
func (f *Feed) Close() {
	f.mu.Lock()
	for _, st := range f.stores {
		clear(st.views)
	}
	clear(f.entries)
	f.mu.Unlock()
	f.Prune()
}

func (f *Feed) prune(may func(*store) bool) {
	var idle []*store
	var stops []func()
	f.mu.Lock()
	f.stores = slices.DeleteFunc(f.stores, func(st *store) bool {
		if len(st.views) > 0 || st.reads > 0 || st.source.ID == f.own.ID || !may(st) {
			return false
		}
		if idle = append(idle, st); st.stop != nil {
			stops = append(stops, st.stop)
		}
		return true
	})
	f.heardFrom(&store{}, false) // they may be all that was awaited
	f.mu.Unlock()
	for _, stop := range stops {
		stop()
	}
	for _, st := range idle {
		if b := st.opened(); b != nil {
			_ = b.Close() // nothing is lost with a connection
		}
	}
}

// Reads reports whether the file at path is an input of one of the stores that are in use.
func (f *Feed) Reads(path string) bool {
	f.mu.Lock()
	stores := slices.Clone(f.stores)
	f.mu.Unlock()
	return slices.ContainsFunc(stores, func(st *store) bool {
		local, ok := st.opened().(Local)
		return ok && local.Reads(path)
	})
}

// read has st read whole now, if Run is following it.
func (st *store) read() {
	if st.stop != nil {
		st.awaited = true
		signal(st.resync)
	}
}

// Resync makes Run read the stores whole again now.
func (f *Feed) Resync() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, st := range f.stores {
		st.read()
	}
}

// Synced receives once after Run has read a store whole: at each interval and after an outage.
// At the start and after Resync, it waits a moment for all to answer or fail.
func (f *Feed) Synced() <-chan struct{} { return f.synced }

func (f *Feed) heardFrom(st *store, whole bool) {
	st.awaited, f.unsignalled = false, f.unsignalled || whole
	switch {
	case !f.unsignalled:
	case !slices.ContainsFunc(f.stores, func(st *store) bool { return st.awaited }):
		f.unsignalled = false
		signal(f.synced)
	case whole:
		time.AfterFunc(straggler, func() {
			f.mu.Lock()
			defer f.mu.Unlock()
			for _, st := range f.stores {
				st.awaited = false
			}
			f.heardFrom(st, false)
		})
	}
}

// Run serves the subscriptions until ctx ends. It reads each store at every
// interval, and sooner after a failure. With watch, it also follows changes in
// between, if the backend is a [Watcher]. An interval of zero or less means 10 minutes.
func (f *Feed) Run(ctx context.Context, watch bool, interval time.Duration) {
	interval = IntervalOrDefault(interval)
	var loops sync.WaitGroup
	f.mu.Lock()
	f.launch = func(st *store) {
		ctx, cancel := context.WithCancel(ctx)
		ended := make(chan struct{})
		st.awaited, st.stop = true, func() {
			cancel()
			<-ended
		}
		loops.Go(func() {
			defer close(ended)
			defer cancel()
			f.follow(ctx, st, watch, interval)
		})
	}
	for _, st := range f.stores {
		if st.stop = nil; len(st.views) > 0 {
			f.start(st)
		}
	}
	f.mu.Unlock()
	<-ctx.Done()
	f.mu.Lock()
	f.launch = nil
	f.mu.Unlock()
	loops.Wait()
}

func (f *Feed) start(st *store) {
	if f.launch != nil && st.stop == nil {
		f.launch(st)
	}
}

// signal leaves one wake-up in a channel of capacity 1.
func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
