package render

import (
	"maps"
	"path"
	"slices"
	"sort"
	"strings"
	"sync"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/memkv"
	"github.com/confd/confd/resource/internal/spec"
	"github.com/confd/confd/resource/status"
)

// A line of the log names loggedKeys keys, and an entry of the history keptKeys.
const loggedKeys, keptKeys = 3, 100

// past is what a target was last applied with.
type past struct {
	// readings are kept only while it has work, so that an idle one holds on to no old keys.
	readings  []backends.Reading
	resources []*spec.Resource
	sum       string
	// known says that it was applied, or has come, since the start. Restored says that it has had files from the history since.
	known, restored bool
}

// changedKeys are some of the changes from one snapshot to another.
type changedKeys struct {
	prefix  string
	from    memkv.Snapshot
	changes []memkv.Change
}

// diffs has each pair of snapshots compared once for all children.
type diffs struct{ sync.Map }

func (d *diffs) between(from, to memkv.Snapshot) []memkv.Change {
	diff, _ := d.LoadOrStore([2]memkv.Snapshot{from, to}, sync.OnceValue(func() []memkv.Change { return from.Diff(to) }))
	return diff.(func() []memkv.Change)()
}

// explain works out why c differs from what its target had.
func (c *Change) explain() {
	for i, last := range c.past.readings {
		changes := c.diffs.between(last.Keys, c.readings[i].Keys)
		add := func(some []memkv.Change) {
			if len(some) > 0 {
				c.keys = append(c.keys, changedKeys{c.Resources[i].Scope.Prefix, last.Keys, some})
			}
		}
		if c.child == nil || c.child.Key == "" {
			add(changes)
			continue
		}
		reads := append(slices.Clone(c.reads), c.child.Key)
		for _, o := range c.outputs {
			reads = append(reads, o.reads...)
		}
		index := func(key string) int {
			return sort.Search(len(changes), func(i int) bool { return changes[i].Key >= key })
		}
		for _, key := range reads {
			folder := strings.TrimSuffix(key, "/")
			add(changes[index(key):index(key+"\x00")])
			add(changes[index(folder+"/"):index(folder+"0")]) // "0" follows "/"
		}
	}
	switch {
	case c.past.restored:
		c.kind = status.Resume
	case !c.past.known && len(c.keys) == 0:
		c.kind = status.Start
	case c.good != nil && !slices.Equal(c.good, c.editions), c.past.resources != nil && !slices.Equal(c.past.resources, c.Resources):
		c.kind = status.Edit
	case c.sum == c.past.sum:
		c.kind, c.keys = status.Repair, nil
	case len(c.keys) > 0:
		c.kind = status.Keys
	case c.renderer.Uses.Renewed(c.id, c.certificates()):
		c.kind = status.Renewal
	default:
		c.kind = status.Refresh
	}
}

// causeOf returns the cause of changes of one step that are of the same kind.
func causeOf(changes ...*Change) status.Cause {
	first := changes[0]
	cause := status.Cause{Kind: first.kind}
	if first.given != nil {
		cause.Before = first.given.Before
		return cause
	}
	type span struct {
		first  *memkv.Change
		length int
	}
	actions, seen := map[string]status.Action{}, map[span]bool{}
	for _, c := range changes {
		for _, keys := range c.keys {
			if s := (span{&keys.changes[0], len(keys.changes)}); !seen[s] {
				seen[s] = true
				keys.note(actions)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(actions))[:min(len(actions), keptKeys)] {
		cause.Keys = append(cause.Keys, status.Key{Name: name, Action: actions[name]})
	}
	cause.MoreKeys = len(actions) - len(cause.Keys)
	revisions := map[string]uint64{}
	for _, reading := range first.readings {
		for _, l := range reading.Layers {
			if l.History.Revision > 0 && cause.Kind != status.Repair {
				revisions[l.Source.Name] = max(revisions[l.Source.Name], l.History.Revision)
			}
		}
	}
	for _, store := range slices.Sorted(maps.Keys(revisions)) {
		cause.Revisions = append(cause.Revisions, status.Revision{Store: store, Number: revisions[store]})
	}
	return cause
}

func (k changedKeys) note(actions map[string]status.Action) {
	for _, change := range k.changes {
		actions[path.Join("/", k.prefix, change.Key)] = status.ActionOn(k.from, change)
	}
}
