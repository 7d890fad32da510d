package conformance

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/confd/confd/backends"
)

// WantUnrelatedSpared checks that busy keys under /big do not reach a feed of n prefixes on each side of them.
func WantUnrelatedSpared(t *testing.T, s OmitStore, n int) {
	var prefixes []string
	for i := range n {
		prefixes = append(prefixes, fmt.Sprintf("/app/%02d", i), fmt.Sprintf("/web/%02d", i))
	}
	churn := func(from, to int) {
		for i := from; i < to; i++ {
			s.Put(values{fmt.Sprint("/big/", i): noise(i, reportSize)})
		}
	}
	want := values{}
	put := func(i int) {
		both := values{"/app/00/n": strconv.Itoa(i), "/web/00/n": strconv.Itoa(i)}
		maps.Copy(want, both)
		s.Put(both)
	}
	churn(0, reports)
	put(0)
	s.wantSpared(t, "a read", func() { wantRead(t, Store{Backend: s.Backend}, []backends.Scope{scope(prefixes...)}, want) })
	f := Follow(t, s.Backend, scope(prefixes...))
	f.Await(want)
	// A backend may learn from the first write that the keys are busy.
	churn(reports, reports+1)
	for i := 1; i < 3; i++ {
		put(i)
		f.Await(want)
	}
	s.wantSpared(t, "a watch", func() {
		churn(reports+1, 2*reports)
		put(3)
		f.Await(want)
	})
}

// noise returns text that does not compress well.
func noise(seed, size int) string {
	var text strings.Builder
	for random := rand.New(rand.NewPCG(uint64(seed), 0)); text.Len() < size; {
		text.WriteString(strconv.FormatUint(random.Uint64(), 36))
	}
	return text.String()
}
