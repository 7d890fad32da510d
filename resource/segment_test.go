package resource

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func (r *rig) addMany(n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprintf("r%04d", i))
		r.add(names[i])
	}
	return names
}

func TestOnetimeGoesSideBySideButReportsInOrder(t *testing.T) {
	withRig(t, func(r *rig) {
		names := r.addMany(2*longestSegment + 10)
		r.once(true)
		r.wantFiles(strings.Join(names, "=1 ") + "=1")
		var logged []string
		for _, m := range regexp.MustCompile(`(\w+) out of sync`).FindAllStringSubmatch(r.log.String(), -1) {
			logged = append(logged, m[1])
		}
		if !slices.Equal(logged, names) {
			t.Errorf("logged %v", logged)
		}
	})
}

type onWrite func()

func (do onWrite) Write(p []byte) (int, error) {
	do()
	return len(p), nil
}

func TestAStopEndsAfterTheSegmentAndLeavesNoWorkFile(t *testing.T) {
	withRig(t, func(r *rig) {
		names := r.addMany(longestSegment + 10)
		ctx, cancel := context.WithCancel(r.t.Context())
		defer cancel()
		r.opts.Log = slog.New(slog.NewTextHandler(onWrite(cancel), nil))
		if err := r.newRunner().Once(ctx); !errors.Is(err, errStopped) {
			t.Fatalf("Once returned %v", err)
		}
		r.wantFiles(strings.Join(names[:longestSegment], "=1 ") + "=1")
	})
}

func TestADestThatLinksToAnEarlierOneGetsItsOwnContent(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a")
		r.add("b")
		r.write("out/a", "1")
		if err := os.Symlink("a", filepath.Join(r.dir, "out/b")); err != nil {
			t.Fatal(err)
		}
		r.put("a", "2")
		r.once(true)
		r.wantFiles("a=2 b=1")
	})
}

func TestMalformedOutputIsNeverStaged(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("a", "output_format = 'json'")
		r.put("a", "{")
		r.once(false)
		if _, err := os.Stat(filepath.Join(r.dir, "out")); err == nil {
			t.Error("dest's folder was made")
		}
	})
}
