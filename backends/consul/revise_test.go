package consul

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/confd/confd/memkv"
)

func TestARevisedSnapshotEqualsItsListing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var last memkv.Snapshot
	for round := range 2000 {
		var listing []memkv.Pair
		for i := range random.IntN(10) {
			if random.IntN(4) > 0 {
				listing = append(listing, memkv.Pair{Key: "/" + strconv.Itoa(i), Value: "x"[:random.IntN(2)]})
			}
		}
		if round%3 == 0 {
			random.Shuffle(len(listing), func(i, j int) { listing[i], listing[j] = listing[j], listing[i] })
		}
		r := newReviser(last.Prefixed(""))
		for _, p := range listing {
			r.add([]byte(p.Key), []byte(p.Value))
		}
		next := revised(last, r.end())
		r.stop()
		if wrong := next.Diff(memkv.New(listing)); len(wrong) > 0 {
			t.Fatalf("the listing %v needs the changes %v", listing, wrong)
		}
		if round%3 > 0 && len(r.changes) != len(last.Diff(next)) {
			t.Fatalf("the listing %v was given the needless changes %v", listing, r.changes)
		}
		last = next
	}
}
