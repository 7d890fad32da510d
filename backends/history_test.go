package backends

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/confd/confd/memkv"
)

func at(h History, s State) State {
	s.History = h
	return s
}

func TestALayerKnowsHowItWasEmptied(t *testing.T) {
	for name, c := range map[string]struct {
		before, after History
		want          Emptied
	}{
		"no history":          {History{}, History{}, ByDelete},
		"a later revision":    {History{ID: "a", Revision: 5}, History{ID: "a", Revision: 6}, ByDelete},
		"an earlier revision": {History{ID: "a", Revision: 5}, History{ID: "a", Revision: 4}, ByLoss},
		"about the same":      {History{ID: "a", Revision: 5}, History{ID: "a", Revision: 5}, ByDelete},
		"exactly the same":    {History{"a", 5, true}, History{"a", 5, true}, ByLoss},
		"another store":       {History{ID: "a", Revision: 5}, History{ID: "b", Revision: 9}, ByLoss},
		"no revisions":        {History{ID: "a"}, History{ID: "a"}, ByDelete},
	} {
		for _, denied := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				b := &scripted{state: at(c.before, pairs("/app/k", "1"))}
				_, sub, _ := follow(t, b, true, time.Hour, "/app", "/never")
				if denied {
					b.sink.Replace(State{History: c.after, Failed: map[string]error{"/app": errors.New("denied")}})
				}
				b.sink.Replace(State{History: c.after})
				readings := sub.Take()
				if got := readings[0].Layers[0].Emptied; got != c.want || readings[1].Layers[0].Emptied != 0 {
					t.Errorf("%s, denied %t: got %d, want %d", name, denied, got, c.want)
				}
			})
		}
	}
}

func TestAWatchMovesTheHistoryOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &scripted{state: State{History: History{ID: "a", Revision: 1}}}
		_, sub, _ := follow(t, b, true, time.Hour, "/app")
		ApplyAt(b.sink, 2, []memkv.Change{{Key: "/app/k", Value: "1"}})
		ApplyAt(b.sink, 90, nil)
		b.sink.Replace(State{History: History{ID: "a", Revision: 50}})
		if got := sub.Take()[0].Layers[0].Emptied; got != ByLoss {
			t.Errorf("after a restore: %d", got)
		}
		ApplyAt(b.sink, 51, []memkv.Change{{Key: "/app/k", Value: "1"}})
		ApplyAt(b.sink, 52, []memkv.Change{{Key: "/app/k", Deleted: true}})
		if got := sub.Take()[0].Layers[0].Emptied; got != ByDelete {
			t.Errorf("after a put and a delete: %d", got)
		}
	})
}

// bothWays checks the first reading of a subscription, and that of Read.
func bothWays(t *testing.T, scope Scope, check func(*Feed, Reading)) {
	synctest.Test(t, func(t *testing.T) {
		feed := newFeed()
		readings, _ := feed.Read(t.Context(), []Scope{scope})
		check(feed, readings[0])
		sub := feed.Subscribe([]Scope{scope})
		go feed.Run(t.Context(), true, time.Hour)
		synctest.Wait()
		check(feed, sub.Take()[0])
	})
}

func failing(kind error) *scripted {
	return &scripted{state: State{Failed: map[string]error{"/app": Mark(kind, errors.New("no"))}}}
}

func TestOnlySomeFailuresCanBeDoneWithout(t *testing.T) {
	file := func() Source { return sourceOf("file", &scripted{state: pairs("/app/k", "1")}) }
	elsewhere, optional := file(), sourceOf("vault", &scripted{err: Mark(ErrRefused, errors.New("no"))})
	elsewhere.Mount, optional.Optional = "/other", true
	for name, c := range map[string]struct {
		sources            []Source
		allowEmpty, loaded bool
	}{
		"another layer holds it": {[]Source{file(), sourceOf("vault", failing(ErrOutOfRange))}, false, true},
		"no other layer":         {[]Source{sourceOf("vault", failing(ErrOutOfRange))}, true, false},
		"no layer holds it":      {[]Source{sourceOf("a", failing(ErrOutOfRange)), sourceOf("b", failing(ErrOutOfRange))}, false, false},
		"the other is elsewhere": {[]Source{elsewhere, sourceOf("vault", failing(ErrOutOfRange))}, false, false},
		"a denial":               {[]Source{file(), sourceOf("vault", failing(ErrRefused))}, true, false},
		"an optional refusal":    {[]Source{file(), optional}, false, false},
		"an unknown group":       {[]Source{file(), sourceOf("services", failing(ErrUnknownGroup))}, false, false},
		"an empty group":         {[]Source{sourceOf("services", failing(ErrUnknownGroup))}, true, true},
	} {
		bothWays(t, Scope{Keys: []string{"/app"}, Sources: c.sources, AllowEmpty: c.allowEmpty}, func(feed *Feed, r Reading) {
			if r.Loaded != c.loaded || (r.Err == nil) != c.loaded {
				t.Errorf("%s: loaded is %t, with %v", name, r.Loaded, r.Err)
			}
			for _, h := range feed.Health() {
				if c.loaded && h.Err != nil {
					t.Errorf("%s: the store %s is failing", name, h.Source.Name)
				}
			}
		})
	}
}

func TestAMountThatGoesUncoversNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		vault := &scripted{state: pairs("/app/k", "high")}
		feed := newFeed()
		sub := feed.Subscribe([]Scope{{Keys: []string{"/app"}, Sources: []Source{sourceOf("file", &scripted{state: pairs("/app/k", "low")}), sourceOf("vault", vault)}}})
		go feed.Run(t.Context(), true, time.Hour)
		synctest.Wait()
		vault.sink.Replace(failing(ErrOutOfRange).state)
		r := sub.Take()[0]
		if value, _ := r.Keys.Get("/app/k"); value != "high" || r.Err == nil {
			t.Errorf("got %q, %v", value, r.Err)
		}
	})
}

func TestTheWinningLayerSaysWhatIsSecret(t *testing.T) {
	state := pairs("/app/plain", "1", "/app/secure", "2", "/app/secure-hidden", "3")
	state.Secret = func(name string) bool { return name != "/app/plain" }
	for secrecy, want := range map[Secrecy][3]bool{AsMarked: {false, true, false}, AllSecret: {true, true, false}, NoneSecret: {}} {
		low := sourceOf("ssm", &scripted{state: state})
		low.Secrecy = secrecy
		high := sourceOf("env", &scripted{state: pairs("/app/secure-hidden", "4")})
		bothWays(t, Scope{Prefix: "/app", Keys: []string{"/"}, Sources: []Source{low, high}}, func(_ *Feed, r Reading) {
			if got := [3]bool{r.Secret("/plain"), r.Secret("/secure"), r.Secret("/secure-hidden")}; got != want {
				t.Errorf("secrecy %d: got %v, want %v", secrecy, got, want)
			}
		})
	}
}
