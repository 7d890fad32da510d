package consul

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/confd/confd/internal/keypath"
	"github.com/confd/confd/memkv"
)

// A listing cannot leave a folder out. So once one has met a key of an omitted folder, its group
// is read in parts that lie around that folder, and their indexes show that they fit together.

// errOccupied ends a listing that has met the first key of an omitted folder.
var errOccupied = errors.New("an omitted folder has keys")

// omits returns the omitted folder that holds name, if any.
func (s *session) omits(name []byte) (folder string, ok bool) {
	for _, folder := range s.omitted {
		if n := len(folder); len(name) > n && name[n] == '/' && string(name[:n]) == folder {
			return folder, true
		}
	}
	return "", false
}

// partsOf returns the parts in which g is to be read, or nil if it is read whole.
func (s *session) partsOf(g *group) (parts []group) {
	var avoided []string
	for _, folder := range s.omitted {
		if _, has := s.occupied.Load(folder); has && reaches(g.root, folder) && g.holder(folder) == "" {
			avoided = append(avoided, folder)
		}
	}
	if avoided == nil {
		return nil
	}
	for todo := g.split(); len(todo) > 0; todo = todo[1:] {
		part := todo[0]
		part.root = keypath.CommonStart(part.prefixes)
		if slices.ContainsFunc(avoided, func(folder string) bool { return reaches(part.root, folder) }) {
			todo = append(todo, part.split()...)
		} else {
			parts = append(parts, *part)
		}
	}
	if len(parts) > maxBlocking {
		return nil
	}
	return parts
}

// reaches reports whether a listing of root has all of folder.
func reaches(root, folder string) bool { return strings.HasPrefix(folder, root) }

// holder returns a prefix that fetches folder, or "".
func (g *group) holder(folder string) string {
	if i := slices.IndexFunc(g.prefixes, func(prefix string) bool { return reaches(prefix, folder) }); i >= 0 {
		return g.prefixes[i]
	}
	return ""
}

// avoids notes that folder has keys, and reports whether g can be read around it.
func (s *session) avoids(g *group, folder string, watching bool) bool {
	s.occupied.Store(folder, true)
	can := g.holder(folder) == "" && s.partsOf(g) != nil
	if !can && watching {
		s.warnOfFolder(g, folder)
	}
	return can
}

// warnOfFolder says once that a watch of g cannot avoid folder.
func (s *session) warnOfFolder(g *group, folder string) {
	if _, again := s.warned.LoadOrStore(keypath.Folder(folder), true); again {
		return
	}
	fix := "keep the prefixes under one folder"
	if prefix := g.holder(folder); prefix != "" {
		fix = "give the resources that read " + prefix + " a narrower prefix or keys"
	}
	if g.root != "/" {
		fix += ", or set a [rollout] path outside it"
	}
	s.log.Warn(fmt.Sprintf("Consul sends all of %s again at each write of a rollout to %s; %s", g.root, folder, fix))
}

// listParts reads g's parts as they were at one moment: that of the last one to be
// read, since each of the others is found unchanged after it.
func (s *session) listParts(ctx context.Context, g *group, token string) (listing, error) {
	l := listing{parts: slices.Clone(g.parts)}
	justRead := false
	for i, steady, reads := 0, 0, 0; steady < len(l.parts); i, steady = (i+1)%len(l.parts), steady+1 {
		part := &l.parts[i]
		if part.index > 0 {
			now, err := s.outline(ctx, part.root, query{token: token})
			if err != nil {
				return listing{}, err
			}
			if !now.differs(part.outline) {
				// An empty part may have had keys in between, so the moment is now this one.
				if justRead && now.index != part.index {
					steady, justRead = 0, false
				}
				part.outline = now
				continue
			}
		}
		var err error
		if reads++; reads > 4*len(l.parts) {
			// Writes to several parts leave no such moment. One reply always has one.
			l, err = s.listWhole(ctx, g, token, 0)
			l.parts = g.parts
			return l, err
		}
		if part.listing, err = s.list(ctx, part, token, 0); err != nil {
			return listing{}, err
		}
		steady, justRead = 0, true
	}
	var pairs []memkv.Pair
	for _, part := range l.parts {
		pairs = appendPairs(pairs, part.keys)
		l.index, l.size, l.filtered = max(l.index, part.index), l.size+part.size, l.filtered || part.filtered
	}
	l.keys = memkv.New(pairs)
	return l, nil
}

// awaitMoves signals moved whenever part may have changed, until it fails.
func (s *session) awaitMoves(ctx context.Context, part group, moved chan<- struct{}) error {
	last, vain := part.outline, false
	gap := func() time.Duration {
		if vain && len(last.top) == 0 { // Any write at all wakes a query on a folder that never had keys.
			return s.pollEvery
		}
		return leastGap
	}
	return s.repeat(ctx, last.index, true, gap, func(index uint64) (uint64, error) {
		now, err := s.outline(ctx, part.root, query{index: index})
		if isDenied(err) {
			return 0, errReload
		}
		if vain = !now.differs(last); err == nil && !vain {
			select {
			case moved <- struct{}{}:
			default:
			}
		}
		last = now
		return now.index, err
	})
}
