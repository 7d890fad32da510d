package connect

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestFirst(t *testing.T) {
	for _, c := range []struct {
		nodes, discarded []string
		want, err        string
		took             time.Duration
	}{
		{nodes: []string{"up", "late"}, want: "up"},
		{nodes: []string{"down", "up"}, want: "up"},
		{nodes: []string{"silent", "up"}, want: "up", took: time.Second / 2},
		{nodes: []string{"late", "up"}, want: "up", took: time.Second / 2, discarded: []string{"late"}},
		{nodes: []string{"gone", "down"}, err: "down; gone"},
	} {
		synctest.Test(t, func(t *testing.T) {
			var discarded []string
			began := time.Now()
			got, err := First(t.Context(), c.nodes, func(ctx context.Context, node string) (string, error) {
				if node == "silent" || node == "late" {
					<-ctx.Done()
				}
				if node == "up" || node == "late" {
					return node, nil
				}
				return "", errors.New(node)
			}, func(node string) { discarded = append(discarded, node) })
			text := ""
			if err != nil {
				text = err.Error()
			}
			if took := time.Since(began); got != c.want || text != c.err || took != c.took || !slices.Equal(discarded, c.discarded) {
				t.Errorf("got %q, %v after %s, discarding %q; want %+v", got, err, took, discarded, c)
			}
		})
	}
}
