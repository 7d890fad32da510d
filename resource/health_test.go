package resource

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/confd/confd/resource/status"
)

const health = "health_cmd = 'health'"

// service is unhealthy from a second after a reload that saw "sick", as when old workers go on answering.
type service struct {
	mu          sync.Mutex
	old, loaded string
	at          time.Time
	down        bool
}

func (r *rig) serve() *service {
	s := &service{}
	r.on("reload", func(c call) error {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.old, s.loaded, s.at = s.loaded, c.saw, c.at
		return nil
	})
	r.on("health", func(c call) error {
		s.mu.Lock()
		defer s.mu.Unlock()
		answers := s.loaded
		if c.at.Sub(s.at) < time.Second {
			answers = s.old
		}
		if s.down || strings.Contains(answers, "sick") {
			return errRefused
		}
		return nil
	})
	return s
}

func (s *service) setDown(down bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.down = down
}

func TestUnhealthyChangeGoesBack(t *testing.T) {
	withRig(t, func(r *rig) {
		r.serve()
		r.add("a", reload, health)
		r.watch()
		r.put("a", "sick")
		r.pass(5 * time.Second)
		r.wantState("a", "waiting at health")
		r.pass(time.Hour)
		r.wantCalls("reload(a=sick) reload(a=1)", "reload")
		r.wantFiles("a=1")
		r.wantState("a", "failing at health")
		r.wantLog(1, "the service did not stay healthy for 3s in a row within 30s")

		<-r.runner.Reload()
		r.pass(time.Minute)
		r.wantCalls("reload(a=sick) reload(a=1)", "reload")
		r.put("a", "2")
		r.pass(time.Minute)
		r.wantCalls("reload(a=2)", "reload")
		r.wantState("a", "ok")
	})
}

func TestHealthMustHoldForThreeSeconds(t *testing.T) {
	for name, test := range map[string]struct {
		passes func(age time.Duration) error
		want   string
	}{
		"slow start": {func(age time.Duration) error { return errorIf(age < 26*time.Second) }, "a=2"},
		"too slow":   {func(age time.Duration) error { return errorIf(age < 28*time.Second) }, "a=1"},
		"flapping":   {func(age time.Duration) error { return errorIf(age%(3*time.Second) == 0) }, "a=1"},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.add("a", reload, health)
				r.watch()
				began := time.Now()
				r.on("health", func(c call) error {
					if c.saw == "a=1" {
						return nil
					}
					return test.passes(c.at.Sub(began))
				})
				r.put("a", "2")
				r.pass(time.Minute)
				r.wantFiles(test.want)
			})
		})
	}
}

func errorIf(failing bool) error {
	if failing {
		return errRefused
	}
	return nil
}

func TestHealthThatHangsIsAVerdict(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload, health, "health_timeout = '10s'")
		r.watch()
		r.on("health", func(c call) error {
			if c.saw == "a=1" {
				return nil
			}
			return takes(time.Hour)(c)
		})
		r.put("a", "2")
		r.pass(11 * time.Second)
		r.wantFiles("a=1")
		r.pass(time.Hour)
		r.wantCalls("reload(a=2) reload(a=1)", "reload")
	})
}

func TestUnhealthyBeforeIsNotToBlame(t *testing.T) {
	withRig(t, func(r *rig) {
		s := r.serve()
		s.setDown(true)
		r.add("a", reload, health)
		r.run(true, time.Hour)
		r.pass(2 * time.Second)
		r.wantFiles("a=1")
		r.wantState("a", "unhealthy at health")
		if report := r.runner.Status(); !report.Ready || report.Healthy() {
			t.Fatalf("the report is %+v", report)
		}
		r.put("a", "2")
		r.pass(2 * time.Second)
		r.wantFiles("a=2")
		s.setDown(false)
		r.pass(6 * time.Second)
		r.wantState("a", "ok")
		r.take()
		r.pass(time.Minute)
		r.wantCalls("")
	})
}

func TestOneFailureByChanceLeavesNoChangeUnguarded(t *testing.T) {
	withRig(t, func(r *rig) {
		s := r.serve()
		r.add("a", reload, health)
		r.watch()
		s.setDown(true)
		r.put("a", "sick")
		s.setDown(false)
		r.pass(time.Minute)
		r.wantFiles("a=1")
	})
}

func TestBadChangeRightAfterARejectionIsGuarded(t *testing.T) {
	withRig(t, func(r *rig) {
		s := r.serve()
		r.add("a", reload, health)
		r.watch()
		r.put("a", "sick")
		r.put("a", "sick too")
		r.pass(20 * time.Second)
		s.setDown(true)
		r.pass(15 * time.Second) // it is slow to recover
		s.setDown(false)
		r.pass(time.Minute)
		r.wantCalls("reload(a=sick) reload(a=1) reload(a=sick too) reload(a=1)", "reload")
	})
}

func TestUnhealthyBatchIsNotHalved(t *testing.T) {
	withRig(t, func(r *rig) {
		r.serve()
		r.add("a", reload, health)
		r.add("b", reload)
		r.watch()
		r.put("a", "2", "b", "sick")
		r.pass(time.Hour)
		r.wantCalls("reload(a=2 b=sick) reload(a=1 b=1)", "reload")
		r.put("b", "3")
		r.pass(time.Minute)
		r.wantCalls("reload(a=2 b=3)", "reload")

		// A busy neighbour brings the culprit back only twice.
		for _, value := range []string{"4", "5", "6", "7", "8"} {
			r.put("a", value, "b", "sick")
			r.pass(time.Minute)
		}
		r.wantCalls("reload(a=4 b=sick) reload(a=2 b=3) reload(a=5 b=sick) reload(a=2 b=3) reload(a=6 b=sick) reload(a=2 b=3) reload(a=7 b=3) reload(a=8 b=3)", "reload")
	})
}

func TestFailedReloadOfAHealthyServiceGoesBack(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload, health)
		r.on("reload", r.failOn("bad"))
		r.watch()
		r.put("a", "bad")
		r.pass(time.Minute)
		r.wantFiles("a=1")
		r.wantState("a", "failing at reload")
	})
}

func TestHealthInASingleRun(t *testing.T) {
	withRig(t, func(r *rig) {
		r.serve()
		r.add("a", reload, health)
		r.once(true)
		r.put("a", "sick")
		r.once(false)
		r.wantFiles("a=1")
		r.take()
		r.opts.SyncOnly = true
		r.once(true)
		r.wantCalls("")
	})
}

// A killed confd leaves the service with the files on trial, and a reload owed for the old ones.
func TestOwedReloadComesBeforeTheBaseline(t *testing.T) {
	withRig(t, func(r *rig) {
		s := r.serve()
		r.add("a", reload, health)
		r.once(true)
		s.old, s.loaded = "a=sick", "a=sick"
		r.write("out/.a.confd-owed", `{"version":1}`)
		r.put("a", "sick")
		r.run(true, time.Hour)
		r.pass(time.Minute)
		r.wantFiles("a=1")
		r.wantState("a", "failing at health")
	})
}

func TestEndDuringTheHealthCheck(t *testing.T) {
	for cause, want := range map[error]status.Outcome{ErrProgramEnded: status.Rejected, context.Canceled: status.Failed} {
		withRig(t, func(r *rig) {
			r.serve()
			r.keepState()
			r.add("a", reload, health)
			r.once(true)
			r.put("a", "sick")
			ctx, cancel := context.WithCancelCause(r.t.Context())
			time.AfterFunc(5*time.Second, func() { cancel(cause) })
			r.opts.Watch = true
			r.newRunner().Run(ctx)
			r.wantFiles("a=1")
			if changes, _ := r.runner.History("a"); changes[0].Outcome != want {
				t.Errorf("after %v, the change is %+v", cause, changes[0])
			}
		})
	}
}

func TestFaultsInTheHealthKeys(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload, "health_cmd = 7")
		r.add("b", reload)
		r.add("c", health, "health_timeout = '2s'")
		r.once(false)
		r.wantFiles("")
		r.wantLog(1, "its health_cmd protects a whole reload group")
		r.wantLog(1, "health_timeout must be at least that")
	})
}
