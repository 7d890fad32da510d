package spec

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/schema"
	"github.com/confd/confd/internal/suggest"
	"github.com/confd/confd/internal/tomlfile"
)

// Rollout is the table of that name. The zero value is none.
type Rollout struct {
	Name, Path string
	Canary     int
	// One of MaxHosts and MaxPercent is set.
	MaxHosts, MaxPercent int
	// Bake is negative for the default.
	Bake time.Duration
	// Source and SourceID are empty for the feed's own backend.
	Source, SourceID string
	// live is one text, so that rollouts can be compared.
	live string
}

// LiveKeys returns those that are never held back, sorted.
func (r Rollout) LiveKeys() []string {
	return strings.FieldsFunc(r.live, func(r rune) bool { return r == 0 })
}

var rolloutName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$`)

// rolloutKeys has every key of the table [rollout].
var rolloutKeys = map[string]struct {
	schema schema.Schema
	decode func(*Rollout, tomlfile.Entry) error
}{
	"name": {
		schema.Matching("The rollout's name. Hosts that use the same name apply a change in waves.", rolloutName.String()),
		func(r *Rollout, e tomlfile.Entry) (err error) {
			if r.Name, err = e.String(); err == nil && !rolloutName.MatchString(r.Name) {
				err = e.Errorf("name becomes part of a key, so it may hold only letters, digits and ._- and be at most 128 characters long")
			}
			return err
		},
	},
	"canary": {
		schema.Int("How many hosts apply a change first. The default is 1.", 1),
		func(r *Rollout, e tomlfile.Entry) (err error) {
			if r.Canary, err = e.Int(); err == nil && r.Canary < 1 {
				err = e.Errorf("canary must be 1 or more")
			}
			return err
		},
	},
	"max_unavailable": {
		schema.IntOr(`The maximum number of hosts that apply a change at once, as a number or a percentage. The default is "25%".`, 1, `^\s*[0-9]+\s*%?\s*$`),
		decodeMaxUnavailable,
	},
	"bake": {
		schema.Duration("How long health_cmd must keep passing before a host is done. The default is 30s with a health_cmd."),
		func(r *Rollout, e tomlfile.Entry) (err error) {
			r.Bake, err = e.Duration()
			return err
		},
	},
	"live_keys": {
		schema.Strings("Keys that reach all hosts at once, each with everything under it."),
		func(r *Rollout, e tomlfile.Entry) error {
			keys, err := e.Strings()
			for i, key := range keys {
				if keys[i] = path.Join("/", key); strings.ContainsAny(key, "*\x00") || strings.TrimSpace(key) != key || key == "" {
					return e.Errorf(`%q in live_keys is not a valid key; name a folder, such as "/upstreams", with no pattern and no space around it`, key)
				}
			}
			slices.Sort(keys)
			r.live = strings.Join(slices.Compact(keys), "\x00")
			return err
		},
	},
	"source": {
		schema.String("The source whose keys are rolled out, and that keeps the record."),
		func(r *Rollout, e tomlfile.Entry) (err error) {
			r.Source, err = e.String()
			return err
		},
	},
	"path": {
		schema.String("The folder of keys that holds the record. The default is " + backends.RolloutPath + "."),
		func(r *Rollout, e tomlfile.Entry) error {
			folder, err := e.String()
			if r.Path = path.Join("/", strings.TrimSpace(folder)); err == nil && r.Path == "/" {
				err = e.Errorf("no resource sees the keys below path, so it must be a folder of its own, such as %q", backends.RolloutPath)
			}
			return err
		},
	},
}

func decodeMaxUnavailable(r *Rollout, e tomlfile.Entry) error {
	text, isText := e.Value().(string)
	if !isText {
		text = e.Literal()
	}
	number, share := strings.CutSuffix(strings.TrimSpace(text), "%")
	n, err := strconv.Atoi(strings.TrimSpace(number))
	if err != nil || n < 1 || share && n > 100 {
		return e.Errorf(`max_unavailable must be a number of hosts, such as 5, or a percentage from "1%%" to "100%%"`)
	}
	if r.MaxHosts, r.MaxPercent = n, 0; share {
		r.MaxHosts, r.MaxPercent = 0, n
	}
	return nil
}

// decodeRollout takes an unknown key for an error, since a mistyped limit must not become a wider one.
func (s *Resource) decodeRollout() error {
	e, given := s.entries["rollout"]
	if !given {
		return nil
	}
	table, err := e.Table()
	if err != nil {
		return err
	}
	r := Rollout{Path: backends.RolloutPath, Canary: 1, MaxPercent: 25, Bake: -1}
	for _, e := range table.Entries() {
		key, known := rolloutKeys[e.Name()]
		switch nearest := suggest.Nearest(e.Name(), slices.Sorted(maps.Keys(rolloutKeys))); {
		case known:
		case templateKeys[e.Name()].decode != nil:
			return e.Errorf("%s belongs to [template]; move it above the line [rollout]", e.Key)
		case nearest != "":
			return e.Errorf("[rollout] has no key %q; did you mean %q?", e.Key, nearest)
		default:
			return e.Errorf("[rollout] has no key %q", e.Key)
		}
		if e, err = e.Expand(s.opts.Machine.LookupEnv); err != nil {
			return err
		}
		if err := key.decode(&r, e); err != nil {
			return err
		}
	}
	if r.Name == "" {
		return e.Errorf(`[rollout] has no name; add one that all hosts of this service share, such as name = "edge"`)
	}
	if err := s.chooseStaged(&r, e); err != nil {
		return err
	}
	s.Shared["rollout"] = r
	return nil
}

// chooseStaged finds the source whose keys r stages.
func (s *Resource) chooseStaged(r *Rollout, e tomlfile.Entry) error {
	if len(s.Scope.Sources) == 0 && r.Source == "" || s.Err != nil || s.opts.OnlySource != nil {
		return nil
	}
	named := slices.DeleteFunc(slices.Clone(s.Scope.Sources), func(src backends.Source) bool { return r.Source != "" && src.Name != r.Source })
	able := slices.DeleteFunc(slices.Clone(named), func(src backends.Source) bool { return src.ReadOnly || src.Secrecy == backends.AllSecret })
	switch {
	case len(named) == 0:
		return e.Errorf("[rollout] names the source %q, which this resource does not read", r.Source)
	case len(able) == 0:
		return e.Errorf("[rollout] needs a source that can store its record, and %s cannot; use etcd, Consul, Redis or Kubernetes, without secret = true", named[0].Name)
	case len(able) > 1:
		return e.Errorf("[rollout] applies to only one source; add source = %q or %q", able[0].Name, able[1].Name)
	}
	r.Source, r.SourceID = cmp.Or(able[0].Name, r.Source), able[0].ID
	return nil
}

// Staged returns the source of s that r stages, if s reads it.
func (s *Resource) Staged(r Rollout) (backends.Source, bool) {
	if i := slices.IndexFunc(s.Scope.Sources, func(src backends.Source) bool { return src.Name == r.Source && src.ID == r.SourceID }); i >= 0 {
		return s.Scope.Sources[i], true
	}
	return backends.Source{}, len(s.Scope.Sources) == 0
}
