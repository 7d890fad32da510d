package file

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
)

func TestMemoryIsInProportion(t *testing.T) {
	const items = 50_000
	for _, c := range []struct {
		name, head, item, tail string
		bytesPerItem           uint64
	}{
		{"v.json", `{"a": [`, "%d,", "0]}", 250},
		{"v.json", `{`, `"k%d": 1,`, `"z": 1}`, 400},
		{"v.yaml", "a: [", "%d,", "0]", 450},
		{"v.yaml", "a:\n", "- %d\n", "", 450},
		{"v.yaml", "", "k%d: 1\n", "", 900},
	} {
		var text strings.Builder
		for i := range items {
			fmt.Fprintf(&text, c.item, i)
		}
		data := []byte(c.head + text.String() + c.tail)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		d, err := parse(c.name, data, false)
		runtime.ReadMemStats(&after)
		must(t, err)
		if got := (after.TotalAlloc - before.TotalAlloc) / items; got > c.bytesPerItem || len(d.entries) < items {
			t.Errorf("%s of %q: %d keys, at %d bytes each, want at most %d", c.name, c.item, len(d.entries), got, c.bytesPerItem)
		}
	}
}
