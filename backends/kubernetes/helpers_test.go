package kubernetes

import (
	"context"
	"encoding/hex"
	"net/http"
	"path"
	"strings"
	"testing"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/keypath"
	"github.com/confd/confd/internal/testserver"
	"github.com/confd/confd/memkv"
)

type (
	values = map[string]string
	fields = testserver.Object
	rule   = testserver.Rule
)

var (
	readAll      = rule{Verbs: "list watch", Resources: "configmaps secrets endpointslices"}
	keepRollouts = rule{Verbs: "get list watch create update delete", Resources: "configmaps"}
)

// space is a test's namespace.
type space struct {
	*testserver.Namespace
	t *testing.T
}

// TestWithOneServer runs the tests that leave the server up, since it takes seconds to start.
func TestWithOneServer(t *testing.T) {
	t.Parallel()
	server := testserver.StartKubernetes(t)
	for name, test := range map[string]func(space){
		"conformance": testConformance, "swaps": testSwaps, "hidden records": testHiddenRecords, "stale version": testVersionOfAnotherValue,
		"data": testData, "members": testMembers, "unknown service": testUnknownService, "selector": testSelector, "other keys": testOtherKeys,
		"names": testResourceNames, "denial": testDenial, "pod": testPod, "kubeconfigs": testKubeconfigs, "exec plugin": testExecPlugin,
		"silence": testSilence, "untrusted": testUntrusted, "ended watches": testEndedWatches,
		"strange answers": testStrangeAnswers, "too many requests": testTooManyRequests,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(space{server.Namespace(t), t})
		})
	}
}

func open(t *testing.T, c Config) *backend {
	t.Helper()
	b, err := New(c)
	must(t, err)
	t.Cleanup(func() { b.Close() })
	return b.(*backend)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// config is that of a new account with those rights.
func (s space) config(addr string, rules ...rule) Config {
	return Config{Kubeconfig: s.Kubeconfig(addr, s.Token(s.Account(rules...)))}
}

func (s space) open(rules ...rule) *backend { return open(s.t, s.config(s.Server.Addr, rules...)) }

// The suites write keys of any shape. Each is kept in a ConfigMap that is named after its first
// folder, with the rest in hex as its key. Those of rollouts stay as they are.
func inStore(key string) (name, field string) {
	name, rest, _ := strings.Cut(key[1:], "/")
	return name, hex.EncodeToString([]byte(rest))
}

func (s space) putAll(v values) {
	byName := map[string]values{}
	for key, value := range v {
		name, field := inStore(key)
		if name == records {
			s.putRecord(key, value)
			continue
		}
		if byName[name] == nil {
			byName[name] = values{}
		}
		byName[name][field] = value
	}
	for name, data := range byName {
		s.Put(configMaps, name, fields{"data": data})
	}
}

func (s space) putRecord(key, value string) {
	r := newRecord(key, []byte(value))
	if s.Server.Call(http.MethodPost, s.Path(configMaps), r, nil) != nil {
		must(s.t, s.Server.Call(http.MethodPut, s.Path(configMaps)+"/"+r.Metadata.Name, r, nil))
	}
}

func (s space) deleteAll(keys ...string) {
	for _, key := range keys {
		name, field := inStore(key)
		s.Put(configMaps, name, fields{"data": fields{field: nil}})
	}
}

// spelled shows the keys that putAll has written.
type spelled struct{ *backend }

func spellPrefixes(prefixes []string) (spelt []string) {
	for _, prefix := range prefixes {
		if name, _ := inStore(prefix); name != records {
			prefix = "/configmaps/" + name
		}
		spelt = append(spelt, prefix)
	}
	return spelt
}

func unspell(key string) string {
	if !keypath.Within(key, "/configmaps") {
		return key
	}
	rest, _ := hex.DecodeString(path.Base(key))
	return "/" + path.Base(path.Dir(key)) + "/" + string(rest)
}

func unspellState(state backends.State, prefixes []string) backends.State {
	for i, p := range state.Pairs {
		state.Pairs[i].Key = unspell(p.Key)
	}
	failed := map[string]error{}
	for i, spelt := range spellPrefixes(prefixes) {
		if err := state.Failed[spelt]; err != nil {
			failed[prefixes[i]] = err
		}
	}
	state.Failed = failed
	return state
}

func (b spelled) Read(ctx context.Context, prefixes []string) (backends.State, error) {
	state, err := b.backend.Read(ctx, spellPrefixes(prefixes))
	return unspellState(state, prefixes), err
}

func (b spelled) Watch(ctx context.Context, prefixes []string, sink backends.Sink) error {
	return b.backend.Watch(ctx, spellPrefixes(prefixes), spelledSink{sink, prefixes})
}

type spelledSink struct {
	backends.Sink
	prefixes []string
}

func (s spelledSink) Replace(state backends.State) { s.Sink.Replace(unspellState(state, s.prefixes)) }

func (s spelledSink) ApplyAt(revision uint64, changes []memkv.Change) {
	for i, c := range changes {
		changes[i].Key = unspell(c.Key)
	}
	backends.ApplyAt(s.Sink, revision, changes)
}
