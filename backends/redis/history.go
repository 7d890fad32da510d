package redis

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/confd/confd/backends"
)

// origin says where a server's data has come from. All but addr and client needs INFO.
type origin struct {
	addr, runID string
	replica     bool
	// flushes counts the commands that replace a whole database.
	flushes string
	// replID names the replication stream and offset is the place in it. After a
	// failover, oldReplID names the stream before, which ended before oldOffset.
	replID, oldReplID string
	offset, oldOffset int64
	// client is this connection's number. A restart counts anew.
	client uint64
}

func originOf(sv *server, facts map[string]string) origin {
	o := origin{addr: sv.Addr, runID: facts["run_id"], replica: sv.replica, replID: facts["master_replid"], oldReplID: facts["master_replid2"]}
	// What is missing stays 0.
	o.offset, _ = strconv.ParseInt(facts["master_repl_offset"], 10, 64)
	o.oldOffset, _ = strconv.ParseInt(facts["second_repl_offset"], 10, 64)
	o.client, _ = strconv.ParseUint(facts["id"], 10, 64)
	for _, command := range []string{"flushall", "flushdb", "swapdb"} {
		calls, _, _ := strings.Cut(strings.TrimPrefix(facts["cmdstat_"+command], "calls="), ",")
		o.flushes += "-" + cmp.Or(calls, "0")
	}
	return o
}

// id goes by the stream for a replica, which follows its master into a wipe without a restart.
func (o origin) id() string {
	if o.replica {
		return o.replID + o.flushes
	}
	return o.runID + o.flushes
}

// continues reports whether o has every write that past had.
func (o origin) continues(past origin) bool {
	switch same := o.runID == past.runID; {
	case same && o.flushes != past.flushes, !same && o.addr == past.addr:
		return false
	case same && (o.replID == past.replID || !o.replica && !past.replica):
		return true
	}
	return past.replID != "" &&
		(o.replID == past.replID && o.offset >= past.offset || o.oldReplID == past.replID && o.oldOffset > past.offset)
}

// lineage keeps one ID for the data as it passes from server to server. Redis has no such
// ID of its own: each failover changes all that it has.
type lineage struct {
	mu   sync.Mutex
	id   string
	last []origin
	// outages stands in for the restarts of a server that does not tell of them.
	outages int
}

// note returns the history of the servers as they were last inspected. Unless keys were read or have
// changed, offsets stay: pings move them too, and a failover that loses only those loses nothing.
func (l *lineage) note(servers []*server, read bool) backends.History {
	l.mu.Lock()
	defer l.mu.Unlock()
	var now []origin
	var ids []string
	var clients uint64
	for _, sv := range servers {
		now, ids, clients = append(now, sv.origin), append(ids, sv.origin.id()), clients+sv.origin.client
	}
	if slices.ContainsFunc(now, func(o origin) bool { return o.runID == "" }) {
		return backends.History{ID: fmt.Sprint("outage-", l.outages), Revision: clients}
	}
	lost := func(past origin) bool {
		return !slices.ContainsFunc(now, func(o origin) bool { return o.continues(past) })
	}
	if l.last == nil || slices.ContainsFunc(l.last, lost) {
		slices.Sort(ids)
		l.id = strings.Join(ids, ",")
	}
	for i, o := range now {
		if at := slices.IndexFunc(l.last, func(past origin) bool { return past.replID == o.replID }); at >= 0 && !read {
			now[i].offset = l.last[at].offset
		}
	}
	l.last = now
	return backends.History{ID: l.id}
}

// noteOutage says that the servers could not be read.
func (l *lineage) noteOutage() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.outages++
}
