package resource

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"
)

// storm writes n values, one every gap, and returns when each reload began, from the first write.
func (r *rig) storm(n int, gap time.Duration) (times []time.Duration) {
	began := time.Now()
	for i := range n {
		r.put("a", "v"+strconv.Itoa(i+1))
		r.pass(gap)
	}
	r.pass(time.Minute)
	r.wantFiles("a=v" + strconv.Itoa(n))
	for _, c := range r.take("reload") {
		times = append(times, c.at.Sub(began))
	}
	return times
}

func TestAStormIsFolded(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", reload)
		r.watch()
		for range 2 { // the second shows that quiet restores the first's pace
			times := r.storm(500, 10*time.Millisecond)
			if got := fmt.Sprint(times); got != "[0s 100ms 400ms 1.3s 2.3s 3.3s 4.3s 5.3s]" {
				t.Errorf("reloads at %s", got)
			}
		}
	})
}

func TestPacing(t *testing.T) {
	const s = time.Second
	for name, c := range map[string]struct {
		lines    []string
		defaults Pacing
		writes   int
		gap      time.Duration
		want     []time.Duration
	}{
		"spaced writes go at once": {writes: 3, gap: s / 4, want: []time.Duration{0, s / 4, s / 2}},
		"debounce":                 {lines: []string{"debounce = '2s'"}, writes: 3, gap: s, want: []time.Duration{4 * s}},
		"debounce has a ceiling":   {lines: []string{"debounce = '4s'"}, writes: 7, gap: 3 * s, want: []time.Duration{16 * s, 22 * s}},
		"max_wait":                 {lines: []string{"debounce = 3", "max_wait = 5"}, writes: 4, gap: 2 * s, want: []time.Duration{5 * s, 9 * s}},
		"min_reload_interval":      {lines: []string{"min_reload_interval = '5s'"}, writes: 4, gap: 2 * s, want: []time.Duration{0, 5 * s, 10 * s}},
		"for all":                  {defaults: Pacing{Debounce: 2 * s}, writes: 1, want: []time.Duration{2 * s}},
		"a resource beats all":     {lines: []string{"debounce = 0"}, defaults: Pacing{Debounce: 2 * s}, writes: 1, want: []time.Duration{0}},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.opts.Pacing = c.defaults
				r.add("a", append(c.lines, reload)...)
				r.run(true, time.Hour)
				r.wantCalls("reload(a=1)") // the first pass never waits
				r.pass(time.Minute)
				if got := r.storm(c.writes, c.gap); !slices.Equal(got, c.want) {
					r.t.Errorf("reloads at %v, want %v", got, c.want)
				}
			})
		})
	}
}
