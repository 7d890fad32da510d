package input

import (
	"testing"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/memkv"
	"github.com/confd/confd/resource/internal/spec"
)

func TestWhatCountsAsKeys(t *testing.T) {
	s := &spec.Resource{Scope: backends.Scope{Keys: []string{"app"}}}
	for key, want := range map[memkv.Change]bool{
		{Key: "/app"}: false, {Key: "/app/sub", Marker: true}: false, {Key: "/app", Value: "1"}: true, {Key: "/app/member"}: true,
	} {
		if got := hasKeys(s, memkv.Snapshot{}.Apply(key)); got != want {
			t.Errorf("%+v gives %t", key, got)
		}
	}
}
