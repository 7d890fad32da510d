package input

import (
	"maps"
	"path"
	"slices"
	"sync"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/redact"
	"github.com/confd/confd/memkv"
)

// mostRetired bounds the former secrets that are still masked, since a file may still hold one.
const mostRetired = 4096

// Secrets knows which values to mask in a command's output. That is those of all resources:
// nginx -t quotes any file of nginx's, whoever has run it.
type Secrets struct {
	mu        sync.Mutex
	layers    map[string][]secretLayer // by resource
	decrypted map[[2]string]string     // by resource and key
	retired   []secretValue
	// sets are made when first needed, as a command seldom prints anything.
	sets map[secretLayer]*redact.Set
	rest *redact.Set
}

type secretLayer struct {
	prefix        string
	keys, secrets memkv.Snapshot
}

// secretValue is masked whole, or else only in its fields that have sensitive names.
type secretValue struct {
	text  string
	whole bool
}

func (l secretLayer) value(key, text string) secretValue {
	_, secret := l.secrets.Get(key)
	return secretValue{text, secret || redact.Sensitive(path.Join(l.prefix, key))}
}

func (v secretValue) addTo(set *redact.Set) {
	if v.whole {
		set.Add(v.text)
	} else {
		set.AddFields(v.text)
	}
}

func newSecrets() *Secrets {
	return &Secrets{layers: map[string][]secretLayer{}, decrypted: map[[2]string]string{}}
}

// read notes the keys that a resource has now.
func (s *Secrets) read(resource, prefix string, r backends.Reading) {
	s.mu.Lock()
	defer s.mu.Unlock()
	layers := make([]secretLayer, len(r.Layers))
	for i, l := range r.Layers {
		layers[i] = secretLayer{prefix, l.Keys, l.Secrets}
	}
	for i, old := range s.layers[resource] {
		var now memkv.Snapshot
		if i < len(layers) {
			now = layers[i].keys
		}
		if old.keys == now {
			continue
		}
		for _, c := range old.keys.Diff(now) {
			if text, had := old.keys.Get(c.Key); had {
				s.retire(old.value(c.Key, text))
			}
		}
		delete(s.sets, old)
	}
	s.layers[resource] = layers
}

// Decrypt notes the plain text of a key.
func (s *Secrets) Decrypt(resource string, p memkv.Pair) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if old := s.decrypted[[2]string{resource, p.Key}]; old != p.Value {
		s.retire(secretValue{old, true})
		s.decrypted[[2]string{resource, p.Key}], s.rest = p.Value, nil
	}
}

func (s *Secrets) retire(v secretValue) {
	if v.text != "" && (v.whole || redact.MayHaveFields(v.text)) {
		s.retired, s.rest = append(s.retired[max(0, len(s.retired)+1-mostRetired):], v), nil
	}
}

// Mask hides the secrets in text.
func (s *Secrets) Mask(text []byte) []byte {
	if len(text) == 0 {
		return text
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.rest == nil {
		s.rest = new(redact.Set)
		for _, v := range s.retired {
			v.addTo(s.rest)
		}
		for _, plain := range s.decrypted {
			s.rest.Add(plain)
		}
	}
	sets := map[secretLayer]*redact.Set{}
	for _, layers := range s.layers {
		for _, l := range layers {
			if sets[l] == nil {
				sets[l] = s.setOf(l)
			}
		}
	}
	s.sets = sets
	return redact.Mask(text, append(slices.Collect(maps.Values(sets)), s.rest)...)
}

func (s *Secrets) setOf(l secretLayer) *redact.Set {
	set := s.sets[l]
	if set == nil {
		set = new(redact.Set)
		for key, text := range l.keys.Prefixed("") {
			l.value(key, text).addTo(set)
		}
	}
	return set
}
