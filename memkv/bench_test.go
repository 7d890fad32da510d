package memkv

import (
	"fmt"
	"testing"
)

func BenchmarkSnapshot(b *testing.B) {
	for _, size := range []int{10_000, 100_000} {
		pairs := make([]Pair, size)
		for i := range pairs {
			pairs[i] = Pair{fmt.Sprintf("/svc/s%04d/e%02d", i/10, i%10), "10.0.0.1:80"}
		}
		s, change := New(pairs), Change{Key: "/svc/s0500/e05", Value: "new"}
		next, window := s.Apply(change), Window{Spans: []Span{{Text: "/svc/"}}, Strip: "/svc"}
		view := NewView(s, window)
		for _, op := range []struct {
			name string
			run  func()
		}{
			{"New", func() { New(pairs) }},
			{"Get", func() { s.Get(change.Key) }},
			{"Apply", func() { s.Apply(change) }},
			{"Diff", func() { s.Diff(next) }},
			{"Glob", func() { _, _ = s.Glob("/svc/s0500/*") }},
			{"ListDirs", func() { s.ListDirs("/svc") }},
			{"NewView", func() { NewView(s, window) }},
			{"Update", func() { view.Update(next, []string{change.Key}) }},
		} {
			b.Run(fmt.Sprint(op.name, "/", size), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					op.run()
				}
			})
		}
	}
}
