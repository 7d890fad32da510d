package consul

import (
	"context"
	"encoding/hex"
	"strings"
	"testing"

	"github.com/hashicorp/consul/api"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/internal/conformance"
	"github.com/confd/confd/internal/testserver"
	"github.com/confd/confd/memkv"
)

// The suite writes keys of any shape. Each is kept as an instance of the service
// that its first name gives, with the key in hex as its ID and the value as its tag.
func TestServicesConformance(t *testing.T) {
	t.Parallel()
	conformance.Run(t, func(t *testing.T) conformance.Store {
		c := testserver.StartConsul(t, testserver.ConsulOptions{})
		for _, name := range []string{"app", "other", "third", "absent", "late"} {
			c.Register("n", api.AgentService{Service: name, ID: name}, api.HealthCritical, "")
		}
		proxy := testserver.NewProxy(t, c.Addr)
		return conformance.Store{
			Backend: tagged{openServices(t, at(proxy.Addr))}, Many: 200,
			Put: func(v values) {
				for key, value := range v {
					instance := api.AgentService{Service: strings.Split(key, "/")[1], ID: hex.EncodeToString([]byte(key)), Tags: []string{value}}
					c.Register("n", instance, api.HealthPassing, "")
				}
			},
			Delete: func(keys ...string) {
				for _, key := range keys {
					c.Deregister("n", hex.EncodeToString([]byte(key)))
				}
			},
			Break: func() func() { proxy.Cut(); return proxy.Mend },
		}
	})
}

// tagged shows each instance's tag under the key in its ID.
type tagged struct{ services }

func (b tagged) Read(ctx context.Context, prefixes []string) (backends.State, error) {
	state, err := b.services.Read(ctx, prefixes)
	return untag(state), err
}

func (b tagged) Watch(ctx context.Context, prefixes []string, sink backends.Sink) error {
	return b.services.Watch(ctx, prefixes, taggedSink{sink})
}

type taggedSink struct{ backends.Sink }

func (s taggedSink) Replace(state backends.State) { s.Sink.Replace(untag(state)) }

func (s taggedSink) Apply(changes []memkv.Change) {
	var kept []memkv.Change
	for _, c := range changes {
		if c.Key = keyOfTag(c.Key); c.Key != "" {
			kept = append(kept, c)
		}
	}
	s.Sink.Apply(kept)
}

func untag(state backends.State) backends.State {
	kept := backends.State{Failed: state.Failed, History: state.History}
	for _, p := range state.Pairs {
		if p.Key = keyOfTag(p.Key); p.Key != "" {
			kept.Pairs = append(kept.Pairs, p)
		}
	}
	return kept
}

func keyOfTag(name string) string {
	member, ok := strings.CutSuffix(name, "@n/tags/0")
	if !ok {
		return ""
	}
	key, _ := hex.DecodeString(strings.Split(member, "/")[2])
	return string(key)
}
