package zookeeper

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/confd/confd/internal/fanout"
)

// probeSize is how many nodes one probe looks at, so that a large tree is no steady load on the server.
const probeSize = 20

// prober finds the changes that no watch reports. A new ACL fires none, and newer
// servers drop the event of a node that the client may no longer read.
type prober struct {
	*tree
	// todo is the rest of the pass that began at the revision began.
	todo  []string
	began uint64
}

// probe looks at the next nodes, and returns those that must be read again.
func (p *prober) probe() (map[string]stale, error) {
	if len(p.todo) == 0 && p.revision() > p.began {
		p.todo, p.began = slices.Collect(maps.Keys(p.known)), p.revision()
		for root := range p.roots {
			if !p.has(root) {
				p.todo = append(p.todo, root)
			}
		}
	}
	n := min(probeSize, len(p.todo))
	paths := slices.DeleteFunc(p.todo[:n], func(path string) bool { return p.refused[path] != nil })
	p.todo = p.todo[n:]
	differ, err := fanout.Map(p.ctx, inFlight, paths, func(_ context.Context, path string) (bool, error) {
		exists, stat, err := p.conn.Exists(path)
		if err != nil {
			if errors.Is(err, zk.ErrNoAuth) {
				return true, nil
			}
			return false, err
		}
		node, known := p.known[path]
		return exists != known || exists && (stat.Czxid != node.created || stat.Aversion != node.aclVersion), nil
	})
	if err != nil {
		return nil, err
	}
	todo := map[string]stale{}
	for i, path := range paths {
		if differ[i] {
			todo[path] = staleData | staleChildren
		}
	}
	return todo, nil
}
