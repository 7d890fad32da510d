package zookeeper

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"
	"golang.org/x/sync/errgroup"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/internal/connect"
	"github.com/confd/confd/internal/keypath"
	"github.com/confd/confd/memkv"
)

// inFlight is how many requests share the connection at once.
const inFlight = 64

// stale says which parts of a node must be read, which also sets their watches.
// A watch is set again only once it has fired: the library keeps every copy.
type stale uint8

const (
	staleData stale = 1 << iota
	staleChildren
)

// znode is what is known of a node that exists.
type znode struct {
	leaf  bool
	data  string
	stale stale
	// created and aclVersion are from when its children were read.
	created    int64
	aclVersion int32
}

// isKey is false for a parent with no data, which is only a folder.
func (n znode) isKey() bool { return n.leaf || n.data != "" }

// tree is a copy of the subtrees under the prefixes, each node with a watch on it.
type tree struct {
	*session
	prefixes []string
	roots    map[string]bool
	known    map[string]znode
	// refused holds why nodes cannot be read.
	refused map[string]error
	// touched holds the nodes visited since changes was last called.
	touched map[string]bool
}

func newTree(s *session, prefixes []string) *tree {
	t := &tree{
		session: s, prefixes: prefixes,
		roots: map[string]bool{}, known: map[string]znode{}, refused: map[string]error{}, touched: map[string]bool{},
	}
	for _, prefix := range prefixes {
		t.roots[root(prefix)] = true
	}
	return t
}

func (t *tree) load() (backends.State, error) {
	todo := map[string]stale{}
	for path := range t.roots {
		todo[path] = staleData | staleChildren
	}
	if err := t.settle(todo); err != nil {
		return backends.State{}, t.blame(err)
	}
	history, err := t.history()
	if err != nil {
		return backends.State{}, t.blame(err)
	}
	state := backends.State{Failed: t.failed(), History: history}
	if err := t.checkWhole(state.Failed); err != nil {
		return backends.State{}, t.blame(err)
	}
	for _, c := range t.changes() {
		if !c.Deleted {
			state.Pairs = append(state.Pairs, memkv.Pair{Key: c.Key, Value: c.Value})
		}
	}
	return state, nil
}

// settle reads todo, then what changed meanwhile. An event comes before any reply
// that shows its change, so when none is left the copy is of one moment.
func (t *tree) settle(todo map[string]stale) error {
	err := t.walk(todo)
	for began := time.Now(); err == nil && time.Since(began) < t.settleFor; {
		if todo = t.take(); len(todo) == 0 {
			break
		}
		err = t.walk(todo)
	}
	return err
}

// visit is the reading of one node.
type visit struct {
	path string
	znode
	children []string
	err      error
}

// walk reads todo and, level by level, the nodes that are new under it.
func (t *tree) walk(todo map[string]stale) error {
	// Any other node is reached through its parent.
	maps.DeleteFunc(todo, func(path string, _ stale) bool { return !t.has(path) && !t.roots[path] })
	for len(todo) > 0 {
		visits, err := t.visitAll(todo)
		if err != nil {
			return err
		}
		for _, v := range visits {
			t.record(v)
		}
		// Only now, so that a child found missing but listed later is read again.
		todo = map[string]stale{}
		for _, v := range visits {
			for _, child := range v.children {
				if path := keypath.Folder(v.path) + child; !t.has(path) {
					todo[path] = staleData | staleChildren
				}
			}
		}
	}
	return nil
}

func (t *tree) has(path string) bool {
	_, ok := t.known[path]
	return ok
}

func (t *tree) visitAll(todo map[string]stale) ([]*visit, error) {
	var visits []*visit
	var reads errgroup.Group
	reads.SetLimit(inFlight)
	for path, what := range todo {
		v := &visit{path: path, znode: t.known[path]}
		if v.stale |= what; !t.has(path) {
			v.stale = staleData | staleChildren
		}
		visits = append(visits, v)
		reads.Go(func() error {
			v.err = t.read(v)
			if errors.Is(v.err, zk.ErrNoNode) || errors.Is(v.err, zk.ErrNoAuth) || errors.Is(v.err, zk.ErrInvalidPath) {
				return nil
			}
			return v.err
		})
	}
	return visits, reads.Wait()
}

// read fills v. For a missing root, it leaves a watch for its creation.
func (t *tree) read(v *visit) error {
	for {
		err := t.readStale(v)
		if !errors.Is(err, zk.ErrNoNode) || !t.roots[v.path] {
			return err
		}
		exists, _, _, err := t.conn.ExistsW(v.path)
		if err != nil {
			return err
		}
		if !exists {
			return zk.ErrNoNode
		}
		v.stale = staleData | staleChildren
	}
}

func (t *tree) readStale(v *visit) (err error) {
	if v.stale&staleChildren != 0 {
		var stat *zk.Stat
		if v.children, stat, _, err = t.conn.ChildrenW(v.path); err != nil {
			return err
		}
		v.created, v.aclVersion = stat.Czxid, stat.Aversion
		v.leaf, v.stale = len(v.children) == 0, v.stale&^staleChildren
	}
	if v.stale&staleData != 0 {
		data, _, _, err := t.conn.GetW(v.path)
		if err != nil {
			return err
		}
		v.data, v.stale = string(data), 0
	}
	return nil
}

func (t *tree) record(v *visit) {
	t.touched[v.path] = true
	delete(t.known, v.path)
	delete(t.refused, v.path)
	switch {
	case v.err == nil:
		t.known[v.path] = v.znode
		t.remember(v.path, v.created)
	case !errors.Is(v.err, zk.ErrNoNode):
		t.refused[v.path] = v.err
	case t.roots[v.path]:
		if _, again := t.missing.LoadOrStore(v.path, true); !again {
			t.log.Warn(fmt.Sprintf("ZooKeeper has no node %s, so it has no keys; set required_keys to prevent a render without them", v.path))
		}
	}
}

func (t *tree) refusal(path string) error {
	switch {
	case errors.Is(t.refused[path], zk.ErrInvalidPath):
		return fmt.Errorf("%q is not a valid path; check the resource's keys and -prefix", path)
	case t.username == "":
		return connect.Refusal("permission denied for %s without a login; give -username and -password", path)
	default:
		return connect.Refusal("permission denied for %s; check -username and -password, and the node's ACL", path)
	}
}

// failed returns the prefixes that hold a node which cannot be read.
func (t *tree) failed() map[string]error {
	failed := map[string]error{}
	for _, path := range slices.Sorted(maps.Keys(t.refused)) {
		// A mistyped root is no node, and so no part of the prefixes above it.
		typo := t.roots[path] && errors.Is(t.refused[path], zk.ErrInvalidPath)
		for _, prefix := range t.prefixes {
			holds := path == root(prefix) || !typo && strings.HasPrefix(path, keypath.Folder(root(prefix)))
			if holds && failed[prefix] == nil {
				failed[prefix] = t.blame(t.refusal(path))
			}
		}
	}
	return failed
}

// changes returns the state of each touched node.
func (t *tree) changes() []memkv.Change {
	changes := make([]memkv.Change, 0, len(t.touched))
	for _, path := range slices.Sorted(maps.Keys(t.touched)) {
		n := t.known[path]
		changes = append(changes, memkv.Change{Key: path, Value: n.data, Deleted: !n.isKey()})
	}
	t.touched = map[string]bool{}
	return changes
}
