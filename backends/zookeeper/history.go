package zookeeper

import (
	"errors"
	"path"
	"strconv"
	"strings"
	"sync"

	"github.com/go-zookeeper/zk"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/internal/keypath"
)

// past shows a restore that the zxid hides: the election that follows one begins a new epoch, above all
// zxids before it. But a root that was deleted leaves a trace in the node above it, and a lost one does not.
type past struct {
	mu sync.Mutex
	// created holds the zxid that made each root, until the root is found missing.
	created map[string]int64
	// top is the zxid that made one of the users' nodes directly under "/".
	top int64
	// id is the zxid at which a root was last found lost.
	id string
}

// isUsers tells other nodes from those that a new server has too.
func isUsers(node string) bool { return node != "/" && !keypath.Within(node, "/zookeeper") }

// remember notes a node that exists, if its loss would empty a prefix.
func (t *tree) remember(node string, created int64) {
	t.past.mu.Lock()
	defer t.past.mu.Unlock()
	if t.roots[node] {
		t.past.created[node] = created
	}
	if strings.LastIndexByte(node, '/') == 0 && isUsers(node) {
		t.past.top = created
	}
}

func (p *past) creation(root string) int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.created[root]
}

func (t *tree) revision() uint64 { return uint64(t.zxid.Load()) }

// history returns where the store stands, once t has been read.
func (t *tree) history() (backends.History, error) {
	var gone []string
	lost := false
	for root := range t.roots {
		created := t.past.creation(root)
		if created == 0 || t.has(root) || t.refused[root] != nil {
			continue
		}
		deleted, err := t.changedAboveSince(root, created)
		if err != nil {
			return backends.History{}, err
		}
		gone, lost = append(gone, root), lost || !deleted
	}
	t.past.mu.Lock()
	defer t.past.mu.Unlock()
	for _, root := range gone {
		delete(t.past.created, root)
	}
	if lost {
		t.past.id = strconv.FormatUint(t.revision(), 16)
	}
	return backends.History{ID: t.past.id, Revision: t.revision()}, nil
}

// checkWhole fails the prefix "/" if it has lost all but the server's own nodes. Those would hide the loss from the feed.
func (t *tree) checkWhole(failed map[string]error) error {
	t.past.mu.Lock()
	top := t.past.top
	t.past.mu.Unlock()
	if !t.roots["/"] || top == 0 || len(t.refused) > 0 {
		return nil
	}
	for node := range t.known {
		if isUsers(node) {
			return nil
		}
	}
	deleted, err := t.changedAboveSince("/", top)
	for _, prefix := range t.prefixes {
		if err == nil && !deleted && root(prefix) == "/" {
			failed[prefix] = t.blame(backends.Mark(backends.ErrUnknownGroup,
				errors.New("it has lost all nodes but its own, as after a wipe or a restore; restore them, or set allow_empty = true")))
		}
	}
	return err
}

// changedAboveSince reports whether the nearest node above a missing one has gained or lost a child since zxid.
func (t *tree) changedAboveSince(missing string, zxid int64) (bool, error) {
	for above := path.Dir(missing); ; above = path.Dir(above) {
		exists, stat, err := t.conn.Exists(above)
		switch {
		case errors.Is(err, zk.ErrNoAuth): // The zxid alone must do.
			return true, nil
		case err != nil:
			return false, err
		case exists || above == "/":
			return stat.Pzxid >= zxid, nil
		}
	}
}
