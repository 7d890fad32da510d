package resource

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/confd/confd/resource/internal/schedule"
)

// scenario is five resources in two groups, with settings drawn at random. The value
// "bad" fails verify_cmd and the reload, "refused" only the reload, and "" the render.
type scenario struct {
	*rig
	rng        *rand.Rand
	groupOf    map[string]int
	loaded     [2]atomic.Value // what each service last took
	checksFail atomic.Bool
}

var scenarioNames = []string{"a", "b", "c", "d", "e"}

func (s *scenario) sometimes(oneIn int, line string) string {
	if s.rng.IntN(oneIn) == 0 {
		return line + "\n"
	}
	return ""
}

// of returns the part of a description of the files that is about one group.
func (s *scenario) of(group int, files string) string {
	return strings.Join(slices.DeleteFunc(strings.Fields(files), func(f string) bool { return s.groupOf[f[:1]] != group }), " ")
}

func (s *scenario) setUp() {
	var policies [2]string
	for i := range policies {
		policies[i] = fmt.Sprintf("reload_cmd = 'reload%d'\n", i) + s.sometimes(2, fmt.Sprintf("verify_cmd = 'verify%d'", i)) +
			s.sometimes(3, rollback) + s.sometimes(4, "debounce = 1") + s.sometimes(4, "min_reload_interval = 3")
		lasts := time.Duration(s.rng.IntN(4)) * 1300 * time.Millisecond
		s.loaded[i].Store("")
		s.on(fmt.Sprint("verify", i), func(c call) error { return s.failOn("bad")(call{saw: s.of(i, c.saw)}) })
		s.on(fmt.Sprint("reload", i), func(c call) error {
			time.Sleep(lasts)
			saw := s.of(i, c.saw)
			if saw != s.of(i, s.files()) {
				s.t.Error("a file was swapped during a reload")
			}
			if strings.Contains(saw, "bad") || strings.Contains(saw, "refused") {
				return errRefused
			}
			s.loaded[i].Store(saw)
			return nil
		})
	}
	s.on("slow", takes(schedule.Patience+time.Second))
	s.on("moody", func(call) error {
		if s.checksFail.Load() {
			return errRefused
		}
		return nil
	})
	for i, name := range scenarioNames {
		s.groupOf[name] = s.rng.IntN(2)
		lines := policies[s.groupOf[name]] + s.sometimes(3, fmt.Sprintf("check_cmd = '%s {{.src}}'", []string{"slow", "moody"}[s.rng.IntN(2)]))
		if i > 0 {
			lines += s.sometimes(2, fmt.Sprintf("depends_on = ['%s']", scenarioNames[s.rng.IntN(i)]))
		}
		s.add(name, lines)
	}
}

// Whatever has gone wrong, good data reaches the services, and the commands then come to rest.
func TestRandomScenariosConverge(t *testing.T) {
	for seed := range uint64(60) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			withRig(t, func(r *rig) {
				s := &scenario{rig: r, rng: rand.New(rand.NewPCG(seed, 0)), groupOf: map[string]int{}}
				s.setUp()
				r.run(s.rng.IntN(3) > 0, 10*time.Second)
				r.pass(time.Minute)
				for step := range 10 {
					var change []string
					for _, name := range scenarioNames {
						if s.rng.IntN(3) == 0 {
							change = append(change, name, []string{"1", fmt.Sprint(step), fmt.Sprint(step), "bad", "refused", ""}[s.rng.IntN(6)])
						}
					}
					r.put(change...)
					s.checksFail.Store(s.rng.IntN(4) == 0)
					if s.rng.IntN(6) == 0 {
						r.runner.Reload()
					}
					r.pass([]time.Duration{0, 50 * time.Millisecond, time.Second, 8 * time.Second}[s.rng.IntN(4)])
				}
				s.checksFail.Store(false)
				r.pass(3 * time.Minute)
				var want []string
				for _, name := range scenarioNames {
					value, _ := r.store.Get("/" + name)
					if value == "" || value == "bad" || value == "refused" {
						value = "mended"
						r.put(name, value)
					}
					want = append(want, name+"="+value)
				}
				r.pass(3 * time.Minute)
				r.wantFiles(strings.Join(want, " "))
				r.take()
				r.pass(time.Minute)
				r.wantCalls("")
				for i := range s.loaded {
					if got := s.loaded[i].Load(); got != s.of(i, r.files()) {
						r.t.Errorf("service %d has %q", i, got)
					}
				}
			})
		})
	}
}
