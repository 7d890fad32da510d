package keycache

import (
	"testing"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/memkv"
)

func TestMarkersOutlastAMergeAndTheCache(t *testing.T) {
	larger := memkv.New([]memkv.Pair{{Key: "/pool/a", Value: "1"}, {Key: "/pool/b", Value: "2"}})
	marked := memkv.Snapshot{}.Apply(memkv.Change{Key: "/pool", Marker: true})
	f := In(t.TempDir(), "store", "confdir")
	if err := f.Save(map[string]Entry{"app": {Keys: backends.Merge([]backends.Layer{{Keys: larger}, {Keys: marked}})}}); err != nil {
		t.Fatal(err)
	}
	if entries, err := f.Load(); err != nil || !entries["app"].Keys.IsMarker("/pool") {
		t.Errorf("/pool is no marker any more (error %v)", err)
	}
}
