package render

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/confd/confd/template"
)

func TestASlowRenderHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := &edition{file: "t", source: []byte(`{{getv "/k" "x"}}`), idle: make(chan *template.Template, 1+mostCopies)}
		e.compile()
		var begun atomic.Int64
		release := make(chan struct{})
		defer close(release)
		slow := func() {
			_, _ = e.render(t.Context(), template.Input{Read: func(string) { begun.Add(1); <-release }}, false)
		}
		go slow()
		synctest.Wait()
		if got, err := e.render(t.Context(), template.Input{}, false); string(got) != "x" || err != nil {
			t.Fatalf("got %q, %v", got, err)
		}

		for range 2 * mostCopies {
			go slow()
		}
		time.Sleep(Limit / 2)
		if n := begun.Load(); n != 1+mostCopies {
			t.Errorf("%d renders run at once, want %d", n, 1+mostCopies)
		}
	})
}
